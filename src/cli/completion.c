/* samebits completion: a script for each shell. They know no flag, and ask the command at each Tab. */
#include <stdio.h>

#include "cli/candidates.h"
#include "cli/options.h"

static const char bash[] =
    "_samebits() {\n"
    "    local lines word=${COMP_WORDS[COMP_CWORD]}\n"
    "    mapfile -t lines < <(samebits " SB_CANDIDATES_REQUEST " \"${COMP_WORDS[@]:1:COMP_CWORD}\")\n"
    "    COMPREPLY=(\"${lines[@]:1}\")\n"
    "    case ${lines[0]-} in\n"
    "    files) compopt -o default ;;\n"
    "    folders) compopt -o dirnames ;;\n"
    "    command*)\n"
    "        local first=$((${lines[0]#command } + 1))\n"
    "        if declare -F _command_offset > /dev/null; then\n"
    "            _command_offset $first\n"
    "        else\n"
    "            ((first < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
    "            compopt -o default\n"
    "        fi ;;\n"
    "    esac 2> /dev/null\n"
    "}\n"
    "complete -F _samebits samebits\n";

static const char zsh[] =
    "#compdef samebits\n"
    "_samebits() {\n"
    "    local -a lines=(${(f)\"$(samebits " SB_CANDIDATES_REQUEST " \"${(@)words[2,CURRENT]}\")\"})\n"
    "    case $lines[1] in\n"
    "    files) _files ;;\n"
    "    folders) _files -/ ;;\n"
    "    command*)\n"
    "        local before=$((${lines[1]#command } + 1))\n"
    "        shift $before words\n"
    "        ((CURRENT -= before))\n"
    "        _normal ;;\n"
    "    *) compadd -- $lines[2,-1] ;;\n"
    "    esac\n"
    "}\n"
    "if [[ $funcstack[1] == _samebits ]]; then _samebits \"$@\"; else compdef _samebits samebits; fi\n";

static const char fish[] =
    "function __samebits_complete\n"
    "    set -l words (commandline -opc)\n"
    "    set -l word (commandline -ct)\n"
    "    set -e words[1]\n"
    "    set -l lines (samebits " SB_CANDIDATES_REQUEST " $words \"$word\")\n"
    "    switch \"$lines[1]\"\n"
    "        case files\n"
    "            __fish_complete_path \"$word\"\n"
    "        case folders\n"
    "            __fish_complete_directories \"$word\"\n"
    "        case 'command *'\n"
    "            set -e words[1..(string split ' ' $lines[1])[2]]\n"
    "            complete -C (string join -- ' ' (string escape -- $words) \"$word\")\n"
    "        case '*'\n"
    "            string join -- \\n $lines[2..]\n"
    "    end\n"
    "end\n"
    "complete -c samebits -f -a '(__samebits_complete)'\n";

static const struct { const char *name, *script; } shells[] = {{"bash", bash}, {"zsh", zsh}, {"fish", fish}};

static const char *shell_name(size_t index) {
    return index < SB_COUNT_OF(shells) ? shells[index].name : NULL;
}

static int completion(sb_given *given) {
    for (size_t i = 0; given->operand_count == 1 && i < SB_COUNT_OF(shells); i++) {
        if (strcmp(given->operands[0], shells[i].name) == 0) {
            fputs(shells[i].script, stdout);
            return sb_finish_printing();
        }
    }
    sb_set_error("completion takes one word: bash, zsh or fish");
    return sb_complain(SB_EXIT_USAGE);
}

const sb_command sb_completion_command = {
    .name = "completion",
    .summary = "print a shell's script for Tab completion",
    .usage = "bash|zsh|fish",
    .description = "Prints a script that completes commands, options, causes and ops, and hands the words of "
                   "your own command to that command's completion.",
    .operands = {.choice = shell_name},
    .examples = {{"eval \"$(samebits completion bash)\"", "In ~/.bashrc"},
                 {"eval \"$(samebits completion zsh)\"", "In ~/.zshrc, after compinit"},
                 {"samebits completion fish | source", "In ~/.config/fish/config.fish"}},
    .run = completion};
