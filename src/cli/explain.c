#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/output.h"
#include "diagnose/causes.h"
#include "diagnose/explain.h"
#include "diagnose/known_ops.h"

enum { MARKDOWN };

static int complain_of(const char *word) {
    const char *suggestion = sb_suggest_explanation(word);
    if (suggestion)
        sb_say("'%s' is not a cause or a known racy op; did you mean %s?", word, suggestion);
    else
        sb_say("'%s' is not a cause or a known racy op; samebits explain lists them", word);
    return SB_EXIT_USAGE;
}

static int explain(sb_given *given) {
    if (given->operand_count > (given->flags[MARKDOWN] ? 0 : 1)) {
        fputs("samebits: explain takes one word, or --markdown; see samebits explain --help\n", stderr);
        return SB_EXIT_USAGE;
    }
    static char buffer[SB_EXPLANATION_SIZE];
    sb_text text = sb_text_in(buffer, sizeof buffer);
    if (given->flags[MARKDOWN])
        sb_explain_in_markdown(&text);
    else if (!given->operand_count)
        sb_list_explanations(&text);
    else if (!sb_explain(given->operands[0], &text))
        return complain_of(given->operands[0]);
    fputs(buffer, stdout);
    return sb_finish_printing();
}

static const char *topic_name(size_t index) {
    if (index < SB_CAUSE_COUNT)
        return sb_causes[index].name;
    return index - SB_CAUSE_COUNT < sb_known_op_count ? sb_known_ops[index - SB_CAUSE_COUNT].name : NULL;
}

const sb_command sb_explain_command = {
    .name = "explain",
    .summary = "say what a cause or a racy op is, and what to do about it",
    .usage = "[CAUSE|OP]",
    .description = "Says what a cause that samebits check names is, or why an op races, and what to do about "
                   "it. With no word, lists the causes and the ops.",
    .operands = {.choice = topic_name},
    .flags = {[MARKDOWN] = {"--markdown", NULL, "print all of them as a page of the manual"}},
    .examples = {{"samebits explain hash-order", "Read about a cause"},
                 {"samebits explain index_add", "Read about an op"}},
    .run = explain};
