/* Stands in for libFuzzer under any compiler. Runs a target's seeds and then the files named; or, given
 * --write-seeds, writes the seeds into the working folder. */
#include <string.h>

#include "fuzz.h"

static void run_and_close(FILE *stream) {
    static uint8_t input[1 << 16];
    rewind(stream);
    size_t size = fread(input, 1, sizeof input, stream);
    REQUIRE(feof(stream) && fclose(stream) == 0, "an input cannot be read whole");
    LLVMFuzzerTestOneInput(input, size);
}

int main(int argc, char **argv) {
    bool keeps_seeds = argc == 2 && strcmp(argv[1], "--write-seeds") == 0, has_more = true;
    for (int number = 0; has_more; number++) {
        char name[32];
        snprintf(name, sizeof name, "seed-%d", number);
        FILE *stream = keeps_seeds ? fopen(name, "w+") : tmpfile();
        REQUIRE(stream, "cannot write %s", name);
        has_more = write_seed(number, stream);
        run_and_close(stream);
    }
    for (int i = 1 + keeps_seeds; i < argc; i++) {
        FILE *stream = fopen(argv[i], "r");
        REQUIRE(stream, "cannot read %s", argv[i]);
        fprintf(stderr, "%s\n", argv[i]);
        run_and_close(stream);
    }
    return 0;
}
