// What is on each page. src/live/server.c lists the same routes.
import { bars, cores } from "./bars";
import { chart, each, together } from "../common/charts";
import * as overview from "./overview";
import {
  bytes, celsius, mean, megahertz, percent, rate, sum, throttling, watts,
} from "../common/units";
import type { Panel } from "../common/view";

export interface Page {
  route: string;
  title: string;
  panels(): Panel[];
}

const useChart = () => chart("Use of each GPU", percent, each("gpus", "util_pct"));
const memoryChart = () =>
  chart("Memory of each GPU", bytes, each("gpus", "mem_used_bytes", "mem_total_bytes"));

function traffic(title: string, link: string): Panel {
  return chart(`${title}, all GPUs`, rate, together("gpus", sum,
    { "TX (sent)": `${link}_tx_bytes_per_s`, "RX (received)": `${link}_rx_bytes_per_s` }));
}

function linkPanels(title: string, link: string): Panel[] {
  return [
    bars(`${title} TX (sent by the GPU)`, "gpus", { metric: `${link}_tx_bytes_per_s`, unit: rate }),
    bars(`${title} RX (received)`, "gpus", { metric: `${link}_rx_bytes_per_s`, unit: rate }),
    traffic(title, link)];
}

export const pages: [Page, ...Page[]] = [
  {
    route: "",
    title: "Overview",
    panels: () => [overview.verdict(), overview.tiles(), overview.findings(), overview.gpuTable(),
      useChart(), overview.processes()],
  },
  {
    route: "GPU-Utilization",
    title: "Use",
    panels: () => [bars("GPU utilisation", "gpus", overview.use), useChart()],
  },
  {
    route: "GPU-Memory",
    title: "Memory",
    panels: () => [bars("GPU memory", "gpus", overview.memory), memoryChart()],
  },
  {
    route: "GPU-Resources",
    title: "Resources",
    panels: () => [
      useChart(),
      memoryChart(),
      chart("Use, mean of all GPUs", percent, together("gpus", mean, { Use: "util_pct" })),
      chart("Memory, all GPUs", bytes, together("gpus", sum, { Memory: "mem_used_bytes" })),
      traffic("PCIe", "pcie")],
  },
  {
    route: "GPU-Power",
    title: "Power",
    panels: () => [
      chart("Power", watts, each("gpus", "power_w", "power_limit_w")),
      chart("Temperature", celsius, each("gpus", "temp_c")),
      chart("SM clock", megahertz, each("gpus", "sm_clock_mhz")),
      chart("Memory clock", megahertz, each("gpus", "mem_clock_mhz")),
      chart("Throttling", throttling, each("gpus", "throttle_reasons"))],
  },
  { route: "PCI-Throughput", title: "PCIe", panels: () => linkPanels("PCIe", "pcie") },
  { route: "NVLink-Throughput", title: "NVLink", panels: () => linkPanels("NVLink", "nvlink") },
  {
    route: "CPU-Utilization",
    title: "CPU",
    panels: () => [bars("CPU utilisation", "hosts", { metric: "cpu_pct", unit: percent }), cores()],
  },
  {
    route: "Machine-Resources",
    title: "Machine",
    panels: () => [
      chart("CPU", percent, each("hosts", "cpu_pct")),
      chart("Memory", bytes, each("hosts", "ram_used_bytes", "ram_total_bytes")),
      chart("Disk", rate, together("hosts", sum,
        { Read: "disk_read_bytes_per_s", Written: "disk_write_bytes_per_s" })),
      chart("Network", rate, together("hosts", sum,
        { Received: "net_rx_bytes_per_s", Sent: "net_tx_bytes_per_s" }))],
  },
];
