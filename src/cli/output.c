#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/colour.h"

enum { SECONDS_BETWEEN_PLAIN_LINES = 30 };

static void print_news(void *context, const char *line) {
    (void)context;
    fprintf(stderr, "samebits: %s\n", line);
}

static void print_progress(void *context, const char *line) {
    static time_t last;
    if (sb_is_terminal(stderr)) {
        fprintf(stderr, "\r%s%s\033[K", *line ? "samebits: " : "", line);
    } else if (!*line || !last) {
        last = *line ? time(NULL) : 0;
    } else if (time(NULL) - last >= SECONDS_BETWEEN_PLAIN_LINES) {
        last = time(NULL);
        print_news(context, line);
    }
}

const sb_listener sb_news_printer = {print_news, NULL}, sb_progress_printer = {print_progress, NULL};

static bool is_standard_output(const char *json) {
    return json && strcmp(json, "-") == 0;
}

sb_status sb_check_report_path(const char *json) {
    if (!json || is_standard_output(json))
        return SB_OK;
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", json);
    struct stat file;
    bool exists = stat(json, &file) == 0;
    if (exists && S_ISDIR(file.st_mode))
        errno = EISDIR;
    else if (*json && access(exists ? json : dirname(copy), W_OK) == 0)
        return SB_OK;
    return sb_fail(SB_INVALID, "cannot write the report '%s': %s", json, strerror(errno));
}

static bool write_json(const sb_report *report, const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file)
        return false;
    sb_write_json_report(report, file);
    bool has_failed = ferror(file);
    return fclose(file) == 0 && !has_failed;
}

int sb_deliver_report(const sb_report *report, const char *json) {
    char folder[PATH_MAX];
    int status = (int)report->verdict;
    if (is_standard_output(json)) {
        sb_write_json_report(report, stdout);
    } else if (json && !write_json(report, json)) {
        fprintf(stderr, "samebits: cannot write the report '%s': %s\n", json, strerror(errno));
        status = SB_TROUBLE;
    }
    sb_show_report(report, getcwd(folder, sizeof folder), is_standard_output(json) ? stderr : stdout);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("samebits: cannot write the report");
        status = SB_TROUBLE;
    }
    return status;
}
