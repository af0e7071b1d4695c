/* The answer that the report opens with. Its words and figures are the text's. */
#include "report/answer.h"

#include "report/account_json.h"
#include "report/account_rows.h"
#include "report/html/parts.h"
#include "report/prose.h"

static void put_account(json_object *answer, const struct result *result)
{
    struct account_rows rows = account_rows_of(result);
    json_object *list = put(answer, "account", json_object_new_array());

    put_text(answer, "scope", buffer_text(&rows.scope));
    FOR_EACH(row, rows.list) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put_text(entry, "cause", cause_name(row->cause));
        put_number(entry, "pct", 100 * row->share);
        put_number(entry, "ns", row->time);
        put_number(entry, "energy_j", row->joules);
        put_text(entry, "remark", buffer_text(&row->remark));
        put(entry, "where", account_json_places(&result->accounts.places[row->cause]));
    }
    account_rows_free(&rows);
}

static void put_savings(json_object *answer, const struct result *result)
{
    json_object *list = put(answer, "savings", json_object_new_array());
    struct buffer text = {0};

    FOR_EACH(finding, result->findings.list) {
        text.size = 0;
        prose_describe_saving(result, finding, &text);
        put(list, NULL, json_object_new_string(buffer_text(&text)));
    }
    buffer_free(&text);
}

void html_put_answer(json_object *root, const struct result *result)
{
    json_object *answer = put(root, "answer", json_object_new_object());
    struct sampled_idle idle = answer_sampled_idle(result);
    struct buffer text = {0};

    answer_add_verdict(result, &text);
    put_text(answer, "verdict", buffer_text(&text));
    put_flag(answer, "all_clear", answer_is_all_clear(result));
    put_account(answer, result);
    if (idle.places) {
        put_text(answer, "idle_heading", idle.heading);
        put(answer, "idle", account_json_places(idle.places));
    }
    put_savings(answer, result);
    page_put_paragraphs(answer, "remarks", answer_remarks(result));
    text.size = 0;
    answer_add_caveats(result, &text);
    put_text(answer, "caveats", buffer_text(&text));
    page_put_causes(root);
    buffer_free(&text);
}
