#include "cli/help.h"

#include <stdio.h>

enum { PAGE_WIDTH = 80, INDENT = 2, GAP = 2 };

void sb_print_filled(const char *words, int column) {
    for (int used = column; *words; words += strspn(words, " ")) {
        int length = (int)strcspn(words, " ");
        if (used > column && used + 1 + length > PAGE_WIDTH)
            used = printf("\n%*s", column, "") - 1;
        used += printf("%s%.*s", used > column ? " " : "", length, words);
        words += length;
    }
    putchar('\n');
}

static int width_of(const sb_flag *flag) {
    return (int)(strlen(flag->name) + (flag->value ? 1 + strlen(flag->value) : 0));
}

static void print_row(const sb_flag *row, int width) {
    printf("%*s%s%s%s%*s", INDENT, "", row->name, row->value ? " " : "", row->value ? row->value : "",
           width - width_of(row) + GAP, "");
    sb_print_filled(row->help, INDENT + width + GAP);
}

static void print_commands(void) {
    int64_t width = 0;
    for (size_t i = 0; sb_commands[i]; i++)
        width = sb_max(width, (int64_t)strlen(sb_commands[i]->name));
    puts("\nCommands:");
    for (size_t i = 0; sb_commands[i]; i++)
        print_row(&(sb_flag){.name = sb_commands[i]->name, .help = sb_commands[i]->summary}, (int)width);
}

static void print_flags(const sb_command *command) {
    int64_t width = width_of(&sb_help_flag);
    for (const sb_flag *flag = command->flags; flag->name; flag++)
        width = sb_max(width, width_of(flag));
    puts("\nOptions:");
    for (const sb_flag *flag = command->flags; flag->name; flag++)
        print_row(flag, (int)width);
    print_row(&sb_help_flag, (int)width);
}

void sb_print_help(const sb_command *command) {
    printf("usage: samebits %s%s%s\n\n", command->name ? command->name : "", command->name ? " " : "",
           command->usage);
    sb_print_filled(command->description, 0);
    if (command == &sb_program)
        print_commands();
    print_flags(command);
    puts("\nExamples:");
    for (const sb_example *example = command->examples; example->line; example++)
        printf("  # %s\n  %s\n", example->purpose, example->line);
    if (command->exit_status) {
        putchar('\n');
        sb_print_filled(command->exit_status, 0);
    }
}
