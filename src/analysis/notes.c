#include "analysis/notes.h"

#include <inttypes.h>

#include "base/text.h"

/* Of each code, rules see up to KEPT_MAX notes, and users up to SHOWN_MAX. */
enum { KEPT_MAX = 1024, SHOWN_MAX = 16, FILE_CODES_MAX = 100, SEEN_MAX = 1 << 20 };

static bool is_repeat(struct notes *notes, const struct note *note)
{
    uint64_t key = text_hash((uint64_t)note->device, note->text) >> 1;

    if (map_find(&notes->seen, key))
        return true;
    if (notes->seen.count < SEEN_MAX)
        map_get_or_add(&notes->seen, key);
    return false;
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct notes *notes = (struct notes *)sink;

    if (fact->kind != FACT_NOTE || is_repeat(notes, &fact->note))
        return;
    struct note note = fact->note;
    if (notes->from_files && notes->codes.list.count >= FILE_CODES_MAX &&
        names_find(&notes->codes, note.code) == NAME_ABSENT)
        TEXT_COPY(note.code, "other");
    uint32_t code = names_add(&notes->codes, note.code);
    ARRAY_EXTEND(notes->counts, code);
    if (notes->counts.at[code]++ < KEPT_MAX)
        ARRAY_PUSH(notes->result->notes, note);
}

void notes_init(struct notes *notes, struct result *result)
{
    *notes = (struct notes){.sink.fact = take_fact, .result = result};
}

static bool is_replaced(const struct findings *findings, const struct note *note)
{
    FOR_EACH(key, findings->replaced_notes) {
        if (key->device == note->device && text_equal(key->code, note->code))
            return true;
    }
    return false;
}

static void drop_replaced(struct notes *notes)
{
    struct result *result = notes->result;
    size_t kept = 0;

    FOR_EACH(note, result->notes) {
        if (is_replaced(&result->findings, note))
            notes->counts.at[names_find(&notes->codes, note->code)]--;
        else
            result->notes.at[kept++] = *note;
    }
    result->notes.count = kept;
}

static void fold(struct notes *notes)
{
    struct result *result = notes->result;
    int *shown = memory_new(notes->counts.count * sizeof *shown);
    size_t kept = 0;

    FOR_EACH(note, result->notes) {
        uint32_t code = names_find(&notes->codes, note->code);
        int64_t rest = notes->counts.at[code] - SHOWN_MAX;
        if (shown[code] == SHOWN_MAX && rest > 1) {
            note->time = UNKNOWN;
            note->device = -1;
            TEXT_FORMAT(note->text, "%" PRId64 " more notes of this kind (%s) are not shown.", rest,
                        note->code);
        }
        if (shown[code]++ <= SHOWN_MAX)
            result->notes.at[kept++] = *note;
    }
    result->notes.count = kept;
    free(shown);
}

void notes_finish(struct notes *notes)
{
    drop_replaced(notes);
    fold(notes);
    map_free(&notes->seen);
    names_free(&notes->codes);
    free(notes->counts.at);
}
