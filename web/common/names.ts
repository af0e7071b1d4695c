// Short forms of long names that keep what tells them apart.

const HEAD = 28;

function sharedLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length])
    length++;
  return length;
}

/** Where the word that has this position in it begins, but no more than `most` before it. */
function wordStart(name: string, position: number, most: number): number {
  const word = /[a-z\d]*$/i.exec(name.slice(Math.max(position - most, 0), position));
  return position - (word?.[0].length ?? 0);
}

/** A name that begins as another does for long loses the middle of what they share. */
export function distinguish(names: string[]): (name: string) => string {
  const sorted = [...new Set(names)].sort();
  const labels = new Map(sorted.map((name, i) => {
    const shared = Math.max(...[i - 1, i + 1].map((at) => sharedLength(name, sorted[at] ?? "")));
    const from = wordStart(name, Math.min(shared, name.length - 8), 24);
    const bare = name.startsWith("void ") ? "void ".length : 0;
    return [name, from > bare + HEAD + 8 ? `${name.slice(bare, bare + HEAD)}…${name.slice(from)}`
      : name.slice(bare)];
  }));
  return (name) => labels.get(name) ?? name;
}

/** Hosts' names within `width` characters. They lose a domain that all share, and then their
 * start. */
export function shortHosts(hosts: string[], width: number): (host: string) => string {
  const domain = hosts[0]?.replace(/^[^.]*/, "") ?? "";
  const isShared = domain !== "" && hosts.every((host) => host.endsWith(domain));
  const bare = (host: string) => (isShared ? host.slice(0, -domain.length) : host);
  const tail = (name: string) => (name.length > width ? `…${name.slice(1 - width)}` : name);
  const distinct = new Set(hosts.map((host) => tail(bare(host)))).size === new Set(hosts).size;
  const start = Math.min(...hosts.map((host) => sharedLength(host, hosts[0] ?? "")));

  return (host) => distinct ? tail(bare(host))
    : `${start ? "…" : ""}${host.slice(start, start + width - 2)}…`;
}

export function basename(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export interface Frame {
  function?: string;
  file?: string;
  line?: number;
}

/** "resize (images.py:301)" */
export function frameLabel({ function: name = "?", file, line = 0 }: Frame): string {
  return file ? `${name} (${basename(file)}${line > 0 ? `:${line}` : ""})` : name;
}

/** "/src/images.py:301" */
export function framePlace({ file = "", line = 0 }: Frame): string {
  return file && line > 0 ? `${file}:${line}` : file;
}

/** "resize (/src/images.py:301)", which no other line shares. */
export function frameName(frame: Frame): string {
  return frame.file ? `${frame.function} (${framePlace(frame)})` : frame.function ?? "";
}

export function hash(text: string): number {
  let sum = 0;
  for (let at = 0; at < text.length; at++)
    sum = (sum * 31 + text.charCodeAt(at)) % 999983;
  return sum;
}
