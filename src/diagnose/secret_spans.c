#include "diagnose/secret_spans.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyz" CAPITALS DIGITS
#define BLANKS " \t\r\n"

static const char name_chars[] = ALPHANUMERICS "_.-";

typedef struct {
    const char *start;
    size_t length;
} span;

/* How surely a name is a credential's. */
typedef enum { HARMLESS, DOUBTFUL, SURE } suspicion;

static void mark(sb_marked_text *text, span secret) {
    memset(text->is_secret + (secret.start - text->chars), true, secret.length);
}

/* `list` is separated by spaces, and a word in it that begins with '*' is an ending. Case plays no part. */
static bool is_one_of(span word, const char *list) {
    while (*list) {
        bool is_ending = *list == '*';
        list += is_ending;
        size_t length = strcspn(list, " ");
        if ((is_ending ? word.length >= length : word.length == length) &&
            strncasecmp(word.start + word.length - length, list, length) == 0)
            return true;
        list += length + (list[length] == ' ');
    }
    return false;
}

/* Takes the last word off a name in snake, kebab, dotted or camel case. Numbers are passed over. */
static span pop_word(span *name) {
    const char *end = name->start + name->length;
    while (end > name->start && !isalpha((unsigned char)end[-1]))
        end--;
    const char *start = end;
    while (start > name->start && isalpha((unsigned char)start[-1]) &&
           !(start < end && isupper((unsigned char)*start) && islower((unsigned char)start[-1])))
        start--;
    name->length = (size_t)(start - name->start);
    return (span){start, (size_t)(end - start)};
}

static suspicion judge_name(span name) {
    static const char sure[] = "*password *passwd passphrase *secret secrets *apikey accesskey secretkey "
                               "privatekey credential credentials authorization cookie";
    static const char of_a_model[] =
        "pad eos bos unk mask cls sep start end stop special per next last first "
        "class image sort label text input output target metric monitor cache "
        "data state model group forward backward single two multi no";
    span last = pop_word(&name), before = pop_word(&name);
    if (is_one_of(last, sure) || (is_one_of(last, "pwd pat") && before.length))
        return SURE;
    if (is_one_of(last, "file path dir name length"))
        return HARMLESS;
    if (is_one_of(last, "*token key auth oauth pass")) {
        if (is_one_of(before, of_a_model))
            return HARMLESS;
        return is_one_of(before, "api access auth secret private hf hub wandb bearer db") ? SURE : DOUBTFUL;
    }
    for (; before.length; before = pop_word(&name))
        if (is_one_of(before, "password secret"))
            return DOUBTFUL;
    return HARMLESS;
}

static bool is_switch_value(span value) {
    return is_one_of(value, "true false none null yes no on off 0 1");
}

static bool looks_random(span value) {
    size_t digits = 0;
    for (size_t i = 0; i < value.length; i++) {
        if (strchr("([ ", value.start[i]))
            return false;
        digits += isdigit((unsigned char)value.start[i]) != 0;
    }
    return value.length >= (digits ? 6U : 20U);
}

/* The inside of a quoted string, or else what comes before one of `stops`. */
static span value_at(const char *at, const char *stops) {
    at += at[0] == '\\' && (at[1] == '"' || at[1] == '\'');
    if (*at != '"' && *at != '\'')
        return (span){at, strcspn(at, stops)};
    const char *end = at + 1;
    while (*end && *end != *at && *end != '\n')
        end += 1 + (end[0] == '\\' && end[1]);
    return (span){at + 1, (size_t)(end - at - 1)};
}

/* name=value, name: value, "name": "value", --name value, and the same inside a list that Python printed. */
static void mark_named_value(sb_marked_text *text, span name, bool is_prose) {
    bool is_option = *name.start == '-';
    bool is_in_query = name.start > text->chars && strchr("?&", name.start[-1]);
    bool is_login = is_one_of(name, "login");
    suspicion level = is_in_query && is_one_of(name, "sig *signature code") ? SURE : judge_name(name);
    if (level == HARMLESS && !is_login)
        return;
    const char *end = name.start + name.length, *sign = end + strspn(end, is_option ? "\"', \t" : "\"'] \t");
    bool has_sign = (*sign == '=' || *sign == ':') && sign[1] != *sign;
    if (!has_sign && !((is_option || is_login) && sign > end))
        return;
    const char *at = has_sign ? sign + 1 + strspn(sign + 1, " \t") : sign - (strchr("\"'", sign[-1]) != NULL);
    if (!has_sign && strncmp(sign, "--", 2) == 0)
        return;

    /* A header's value is a scheme and then the credential. */
    const char *stops = is_one_of(name, "*authorization cookie") ? "\"'\r\n"
                        : is_in_query                            ? BLANKS "\"'&#"
                                                                 : BLANKS "\"'";
    span value = value_at(at, stops);
    bool is_bare = value.start == at, is_assignment = *sign == '=' && sign > end;
    while (is_bare && value.length && strchr(",;)}", at[value.length - 1]))
        value.length--;
    bool needs_proof = is_login || (is_prose && !is_option && !is_in_query &&
                                    (level == DOUBTFUL || (is_bare && is_assignment)));
    if (needs_proof ? looks_random(value) : !is_switch_value(value))
        mark(text, value);
}

static void mark_token_shape(sb_marked_text *text, const char *at) {
    static const char base64[] = ALPHANUMERICS "_-.+/=~", dashed[] = ALPHANUMERICS "_-";
    static const struct {
        const char *prefix, *alphabet;
        size_t shortest;
    } shapes[] = {
        {"hf_", ALPHANUMERICS, 20},    {"sk-", dashed, 20},           {"ghp_", ALPHANUMERICS, 20},
        {"gho_", ALPHANUMERICS, 20},   {"ghu_", ALPHANUMERICS, 20},   {"ghs_", ALPHANUMERICS, 20},
        {"ghr_", ALPHANUMERICS, 20},   {"github_pat_", dashed, 20},   {"glpat-", dashed, 20},
        {"xoxb-", dashed, 20},         {"xoxp-", dashed, 20},         {"wandb_v1_", dashed, 20},
        {"AKIA", CAPITALS DIGITS, 16}, {"ASIA", CAPITALS DIGITS, 16}, {"AIza", dashed, 30},
        {"ya29.", base64, 20},         {"eyJ", base64, 30},           {"pypi-Ag", dashed, 30},
        {"Bearer ", base64, 6},        {"bearer ", base64, 16},
    };
    for (size_t i = 0; i < SB_COUNT_OF(shapes); i++) {
        size_t prefix = strlen(shapes[i].prefix);
        if (strncmp(at, shapes[i].prefix, prefix) != 0)
            continue;
        size_t tail = strspn(at + prefix, shapes[i].alphabet), shown = at[prefix - 1] == ' ' ? prefix : 0;
        if (tail >= shapes[i].shortest)
            mark(text, (span){at + shown, prefix + tail - shown});
    }
}

/* `at` follows "://". People leave '/' and '@' in a password unescaped. */
static void mark_url_user(sb_marked_text *text, const char *at) {
    enum { LONGEST_USER_NAME = 19 }; /* a longer one is a token */
    size_t user = strcspn(at, BLANKS "\"':/@");
    if (at[user] == ':' && *at != '[') {
        const char *password = at + user + 1, *sign = memchr(password, '@', strcspn(password, BLANKS "\"'"));
        size_t port = strspn(password, DIGITS);
        if (!sign || (port && password[port] == '/'))
            return;
        sign = memrchr(sign, '@', strcspn(sign, BLANKS "\"'/"));
        mark(text, (span){password, (size_t)(sign - password)});
    } else if (at[user] != '@') {
        return;
    }
    if (user > LONGEST_USER_NAME)
        mark(text, (span){at, user});
}

static void mark_private_key(sb_marked_text *text, const char *at) {
    static const char title_end[] = "PRIVATE KEY-----";
    const char *title = memmem(at, strcspn(at, "\n"), title_end, strlen(title_end));
    if (title) {
        const char *body = title + strlen(title_end), *end = strstr(body, "-----END");
        mark(text, (span){body, end ? (size_t)(end - body) : strlen(body)});
    }
}

static void mark_text(sb_marked_text *text, bool is_prose) {
    for (const char *at = text->chars; *at; at++) {
        bool is_first = at == text->chars;
        if (strchr(name_chars, *at) && (is_first || !strchr(name_chars, at[-1])))
            mark_named_value(text, (span){at, strspn(at, name_chars)}, is_prose);
        if (is_first || !isalnum((unsigned char)at[-1]))
            mark_token_shape(text, at);
        if (strncmp(at, "://", 3) == 0)
            mark_url_user(text, at + 3);
        if (strncmp(at, "-----BEGIN", 10) == 0)
            mark_private_key(text, at);
    }
}

static void mark_rest(sb_marked_text *word, const char *from) {
    span value = {from, strlen(from)};
    if (!is_switch_value(value))
        mark(word, value);
}

/* Here the value runs to the end, whatever it holds. Hydra puts '+' before a new name. */
static void mark_assignment(sb_marked_text *word) {
    const char *start = word->chars + strspn(word->chars, "+");
    span name = {start, strspn(start, name_chars)};
    if (start[name.length] == '=' && judge_name(name) != HARMLESS)
        mark_rest(word, start + name.length + 1);
}

void sb_mark_argument(sb_marked_text *word, const char *previous) {
    span option = {previous, strlen(previous)}, whole = {word->chars, word->length};
    bool follows_option = *previous == '-' && strspn(previous, name_chars) == option.length;
    if ((follows_option && judge_name(option) != HARMLESS && strncmp(word->chars, "--", 2) != 0) ||
        (is_one_of(option, "login") && *word->chars != '-' && looks_random(whole)))
        mark_rest(word, word->chars);
    bool is_script = follows_option && previous[1] != '-' && previous[option.length - 1] == 'c';
    if (!is_script)
        mark_assignment(word);
    mark_text(word, false);
}

void sb_mark_variable(sb_marked_text *variable) {
    mark_assignment(variable);
    mark_text(variable, true);
}

void sb_mark_prose(sb_marked_text *prose) {
    mark_text(prose, true);
}
