/* Credentials are masked, and what only resembles them is left readable. All of these are made up. */
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "diagnose/secrets.h"

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})
#define TAIL "abcdefghij0123456789ABCD"

static void command_shows(char *const *command, const char *expected) {
    char buffer[512];
    sb_text text = sb_text_in(buffer, sizeof buffer);
    sb_append_masked_command(command, &text);
    CHECK_THAT(strcmp(buffer, expected) == 0, "%s\n  is not %s", buffer, expected);
}

static void text_shows(const char *raw, char *const *command, const char *expected) {
    char buffer[512];
    sb_text text = sb_text_in(buffer, sizeof buffer);
    sb_append_masked(raw, command, &text);
    CHECK_THAT(strcmp(buffer, expected) == 0, "%s\n  is not %s", buffer, expected);
}

static void test_named_arguments(void) {
    command_shows(WORDS("python", "a.py", "--token", "abc", "--lr", "1"), "python a.py --token '***' --lr 1");
    command_shows(WORDS("a", "--api-key=x y", "--apiKey", "-x"), "a '--api-key=***' --apiKey '***'");
    command_shows(WORDS("env", "DB_PASSWORD=a;b", "PGPASSWORD=c"), "env 'DB_PASSWORD=***' 'PGPASSWORD=***'");
    command_shows(WORDS("a", "logger.wandb.key=x", "++s3.secret=y"),
                  "a 'logger.wandb.key=***' '++s3.secret=***'");
    command_shows(WORDS("a", "--auth", "me:pw", "--token2", "x"), "a --auth '***' --token2 '***'");
    command_shows(WORDS("a", "--cfg", "{\"api_key\": \"x y\"}"), "a --cfg '{\"api_key\": \"***\"}'");
    command_shows(WORDS("wandb", "login", "0123abcd4567"), "wandb login '***'");
}

static void test_harmless_arguments(void) {
    command_shows(
        WORDS("a", "--tokenizer", "bert", "--max-tokens", "512", "--pad_token", "PAD", "--author", "me"),
        "a --tokenizer bert --max-tokens 512 --pad_token PAD --author me");
    command_shows(WORDS("a", "--sort-key", "loss", "--token-file", "t.txt", "--keys=3", "monkey=1x"),
                  "a --sort-key loss --token-file t.txt --keys=3 monkey=1x");
    command_shows(WORDS("a", "--use_auth_token", "--auth", "false", "--token"),
                  "a --use_auth_token --auth false --token");
}

static void test_scripts(void) {
    command_shows(WORDS("sh", "-c", "HF_TOKEN=abc python a.py --password \"x y\" --steps 3"),
                  "sh -c 'HF_TOKEN=*** python a.py --password \"***\" --steps 3'");
    command_shows(WORDS("bash", "-lc", "export KEY='a b'; run --secret=c; ls"),
                  "bash -lc \"export KEY='***'; run --secret=***; ls\"");
}

static void test_quoting(void) {
    command_shows(WORDS("a b", "", "it's", "$x'y", "größe"), "'a b' '' \"it's\" '$x'\\''y' größe");
    command_shows(WORDS("python", "-c", "a\n'b'\t\\"), "python -c $'a\\n\\'b\\'\\011\\\\'");
}

static void test_shapes(void) {
    static const char *const rows[][2] = {
        {"https://me:p@ss@host.test/a@b", "https://me:***@host.test/a@b"},
        {"https://me:a/b@host.test", "https://me:***@host.test"},
        {"https://" TAIL "@host.test/r.git", "https://***@host.test/r.git"},
        {"https://h.test/f?X-Amz-Signature=ab&n=1&sig=c%3D&key=d",
         "https://h.test/f?X-Amz-Signature=***&n=1&sig=***&key=***"},
        {"use hf_" TAIL ", sk-proj-" TAIL " or (ghp_" TAIL ")", "use ***, *** or (***)"},
        {"id AKIA"
         "0123456789ABCDEF.",
         "id ***."},
        {"sent Bearer abc.def-123 twice", "sent Bearer *** twice"},
        {"Authorization: Basic bWU6cHc=\nnext", "Authorization: ***\nnext"},
        {"password: hunter\nlr: 3", "password: ***\nlr: 3"},
        {"login(token=\"a1b2c3d4\")", "login(token=\"***\")"},
        {"os.environ[\"WANDB_API_KEY\"] = \"abc\"", "os.environ[\"WANDB_API_KEY\"] = \"***\""},
        {"['a.py', '--token', 'abc', '-v']", "['a.py', '--token', '***', '-v']"},
        {"-----BEGIN PRIVATE KEY-----\nab\n-----END", "-----BEGIN PRIVATE KEY-----***-----END"},
    };
    for (size_t i = 0; i < SB_COUNT_OF(rows); i++)
        text_shows(rows[i][0], NULL, rows[i][1]);
}

static void test_source_stays_readable(void) {
    static const char *const lines[] = {
        "",
        "files = sorted(set(names), key=len)",
        "key = jax.random.PRNGKey(12345678)",
        "for token in set(words): vocab[token] = len(vocab)",
        "if token == \"abcdef123\": password = input()",
        "KeyError: 'layer1.weight'",
        "path = hf_hub_download(task-specific-name-of-a-long-model)",
        "ssh://git@host.test:22/r.git http://host.test:8080/a@b",
    };
    for (size_t i = 0; i < SB_COUNT_OF(lines); i++)
        text_shows(lines[i], NULL, lines[i]);
}

static void test_echoes(void) {
    char **command = WORDS("sh", "-c", "a --token opensesame", "--password", "bird", "--key", "7");
    text_shows("bad xopensesamex, bird, birds, step 7", command, "bad x***x, ***, birds, step 7");
    setenv("SERVICE_TOKEN", "two words\nsecond line", 1);
    setenv("DATABASE_URL", "mysql://me:swordfish@db.test", 1);
    setenv("TOKENIZERS_PARALLELISM", "maybe", 1);
    setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "true", 1);
    setenv("PWD", "/home/me", 1);
    text_shows("second line; two words; swordfish; maybe true /home/me db.test", NULL,
               "***; ***; ***; maybe true /home/me db.test");
}

static void test_a_full_buffer_shows_no_part_of_a_secret(void) {
    char buffer[10];
    sb_text text = sb_text_in(buffer, sizeof buffer);
    sb_append_masked("it is: hf_" TAIL, NULL, &text);
    CHECK(strcmp(buffer, "it is: **") == 0);
}

int main(void) {
    clearenv();
    test_named_arguments();
    test_harmless_arguments();
    test_scripts();
    test_quoting();
    test_shapes();
    test_source_stays_readable();
    test_echoes();
    test_a_full_buffer_shows_no_part_of_a_secret();
    return check_summary();
}
