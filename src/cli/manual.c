/* samebits manual: the man page and docs/commands.md, from the table of commands. */
#include <samebits/version.h>
#include <stdio.h>

#include "cli/help.h"
#include "cli/options.h"

static const struct {
    const char *name, *meaning;
} variables[] = {
    {"SAMEBITS_SEED", "the default of --seed"},
    {"SAMEBITS_ISA", "forces the CPU kernels' instruction set: reference, portable, avx2, avx512 or neon"},
    {"SAMEBITS_INTERCEPT", "if it is notify, check watches files without ptrace, so a debugger can attach"},
    {"XDG_STATE_HOME", "check keeps logs and moved files in its folder samebits (default: ~/.local/state)"},
    {"NO_COLOR", "unless it is empty, reports have no colour; they have it only on a terminal"},
};

static void put_roff(const char *before, const char *text, const char *after) {
    printf("%s\\&", before);
    for (; *text; text++) {
        const char *escape = *text == '-' ? "\\-" : *text == '\\' ? "\\e" : *text == '\'' ? "\\(aq" : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*text);
    }
    fputs(after, stdout);
}

static void put_roff_command(const sb_command *command) {
    put_roff(".PP\n", command->description, "\n");
    for (const sb_flag *flag = command->flags; flag->name; flag++) {
        put_roff(".TP\n\\fB", flag->name, "\\fR");
        if (flag->value)
            put_roff(" \\fI", flag->value, "\\fR");
        put_roff("\n", flag->help, "\n");
    }
    if (command->exit_status)
        put_roff(".PP\n", command->exit_status, "\n");
    for (const sb_example *example = command->examples; example->line; example++) {
        put_roff(".PP\n", example->purpose, ":\n");
        put_roff(".RS 4\n.EX\n", example->line, "\n.EE\n.RE\n");
    }
}

static void print_man_page(void) {
    printf(".TH SAMEBITS 1 \"\" \"samebits %s\"\n.nh\n.ad l\n", sb_version());
    put_roff(".SH NAME\nsamebits \\- ", sb_program.summary, "\n.SH SYNOPSIS\n.nf\n");
    for (size_t i = 0; sb_commands[i]; i++) {
        put_roff("\\fBsamebits ", sb_commands[i]->name, "\\fR");
        put_roff(" ", sb_commands[i]->usage, "\n");
    }
    puts(".fi\n.SH DESCRIPTION");
    put_roff_command(&sb_program);
    puts(".SH COMMANDS");
    for (size_t i = 0; sb_commands[i]; i++) {
        put_roff(".SS samebits ", sb_commands[i]->name, "\n");
        put_roff_command(sb_commands[i]);
    }
    puts(".SH ENVIRONMENT");
    for (size_t i = 0; i < SB_COUNT_OF(variables); i++) {
        put_roff(".TP\n.B ", variables[i].name, "\n");
        put_roff("", variables[i].meaning, "\n");
    }
}

static void put_markdown_command(const sb_command *command) {
    printf("    samebits %s%s%s\n\n", command->name ? command->name : "", command->name ? " " : "",
           command->usage);
    sb_print_filled(command->description, 0);
    if (command->flags->name)
        puts("\n| Option | Meaning |\n| --- | --- |");
    for (const sb_flag *flag = command->flags; flag->name; flag++)
        printf("| `%s%s%s` | %s |\n", flag->name, flag->value ? " " : "", flag->value ? flag->value : "",
               flag->help);
    puts("\n```sh");
    for (const sb_example *example = command->examples; example->line; example++)
        printf("# %s\n%s\n", example->purpose, example->line);
    puts(command->exit_status ? "```\n" : "```");
    if (command->exit_status)
        sb_print_filled(command->exit_status, 0);
}

static void print_markdown(void) {
    puts("# The commands\n\n<!-- Written by `samebits manual --markdown`. -->\n");
    put_markdown_command(&sb_program);
    for (size_t i = 0; sb_commands[i]; i++) {
        printf("\n## %s\n\n", sb_commands[i]->name);
        put_markdown_command(sb_commands[i]);
    }
    puts("\n## Variables\n\n| Variable | Meaning |\n| --- | --- |");
    for (size_t i = 0; i < SB_COUNT_OF(variables); i++)
        printf("| `%s` | %s |\n", variables[i].name, variables[i].meaning);
}

enum { MARKDOWN };

static int manual(sb_given *given) {
    if (given->operand_count) {
        sb_set_error("manual takes no word; see samebits manual --help");
        return sb_complain(SB_EXIT_USAGE);
    }
    if (given->flags[MARKDOWN])
        print_markdown();
    else
        print_man_page();
    return sb_finish_printing();
}

const sb_command sb_manual_command = {
    .name = "manual",
    .summary = "print the man page",
    .usage = "[--markdown]",
    .description = "Prints the man page. An installation has it already, as man samebits.",
    .flags = {[MARKDOWN] = {"--markdown", NULL, "print it as Markdown"}},
    .examples = {{"samebits manual | man -l -", "Read it where man does not find it"}},
    .run = manual};
