#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "diagnose/explain.h"

static const char help[] =
    "usage: samebits explain [CAUSE|OP]\n\n"
    "Says what a cause that `samebits check` names is, or why an op races, and what to do about it.\n"
    "With no word, lists the causes and the ops.\n\n"
    "Options:\n"
    "  --markdown  print all of them as a page of the manual\n";

static int complain_of(const char *word) {
    const char *suggestion = *word == '-' ? NULL : sb_suggest_explanation(word);
    if (*word == '-')
        sb_say("unknown option '%s'; see samebits explain --help", word);
    else if (suggestion)
        sb_say("'%s' is not a cause or a known racy op; did you mean %s?", word, suggestion);
    else
        sb_say("'%s' is not a cause or a known racy op; samebits explain lists them", word);
    return 2;
}

int sb_explain_command(int argc, char **argv) {
    if (argc > 1) {
        fputs("samebits: explain takes one word; see samebits explain --help\n", stderr);
        return 2;
    }
    static char buffer[SB_EXPLANATION_SIZE];
    sb_text text = sb_text_in(buffer, sizeof buffer);
    if (argc == 0)
        sb_list_explanations(&text);
    else if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0)
        sb_append(&text, "%s", help);
    else if (strcmp(argv[0], "--markdown") == 0)
        sb_explain_in_markdown(&text);
    else if (!sb_explain(argv[0], &text))
        return complain_of(argv[0]);
    if (fputs(buffer, stdout) == EOF || fflush(stdout) == EOF) {
        perror("samebits: cannot write the explanation");
        return 2;
    }
    return 0;
}
