#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/colour.h"
#include "diagnose/characters.h"

enum { SECONDS_BETWEEN_PLAIN_LINES = 30 };

void sb_say(const char *format, ...) {
    char line[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    sb_make_plain(line);
    fprintf(stderr, "samebits: %s\n", line);
}

static void print_news(void *context, const char *line) {
    (void)context;
    sb_say("%s", line);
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

static bool is_standard_output(const char *path) {
    return path && strcmp(path, "-") == 0;
}

static sb_status check_report_path(const char *path) {
    if (!path || is_standard_output(path))
        return SB_OK;
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (exists && S_ISDIR(file.st_mode))
        errno = EISDIR;
    else if (*path && access(exists ? path : dirname(copy), W_OK) == 0)
        return SB_OK;
    return sb_fail(SB_INVALID, "cannot write the report '%s': %s", path, strerror(errno));
}

/* Whether these name one file, which need not exist yet. */
static bool are_one_file(const char *first, const char *second) {
    struct stat files[2];
    if (stat(first, &files[0]) != 0 || stat(second, &files[1]) != 0) {
        char paths[2][PATH_MAX], names[2][PATH_MAX];
        for (int i = 0; i < 2; i++) {
            snprintf(paths[i], PATH_MAX, "%s", i ? second : first);
            snprintf(names[i], PATH_MAX, "%s", i ? second : first);
            if (stat(dirname(paths[i]), &files[i]) != 0)
                return false;
        }
        if (strcmp(basename(names[0]), basename(names[1])) != 0)
            return false;
    }
    return files[0].st_dev == files[1].st_dev && files[0].st_ino == files[1].st_ino;
}

sb_status sb_check_report_paths(sb_report_paths paths) {
    SB_TRY(check_report_path(paths.json));
    SB_TRY(check_report_path(paths.html));
    if (paths.json && paths.html && are_one_file(paths.json, paths.html))
        return sb_fail(SB_INVALID, "--json and --html cannot both go to '%s'", paths.html);
    return SB_OK;
}

/* A file that is there already may have been open to others. Not every file system has modes to change. */
static bool empty_for_owner(int descriptor) {
    struct stat file;
    if (fstat(descriptor, &file) != 0)
        return false;
    if (!S_ISREG(file.st_mode))
        return true;
    return (fchmod(descriptor, 0600) == 0 || file.st_uid == geteuid()) && ftruncate(descriptor, 0) == 0;
}

/* A report quotes the user's command, output or source, so it is private, as traces and logs are. */
static FILE *open_privately(const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    FILE *file = descriptor >= 0 && empty_for_owner(descriptor) ? fdopen(descriptor, "w") : NULL;
    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}

static bool write_file(const sb_report *report, const char *folder, const char *path, bool is_page) {
    FILE *file = is_standard_output(path) ? stdout : open_privately(path);
    if (file && is_page)
        sb_write_html_report(report, folder, file);
    else if (file)
        sb_write_json_report(report, file);
    if (file == stdout)
        return true;
    bool is_written = file && !ferror(file);
    if (file && fclose(file) == 0 && is_written)
        return true;
    sb_say("cannot write the report '%s': %s", path, strerror(errno));
    return false;
}

int sb_deliver_report(const sb_report *report, sb_report_paths paths) {
    char buffer[PATH_MAX];
    const char *folder = getcwd(buffer, sizeof buffer);
    int status = (int)report->verdict;
    if (paths.json && !write_file(report, folder, paths.json, false))
        status = SB_TROUBLE;
    if (paths.html && !write_file(report, folder, paths.html, true))
        status = SB_TROUBLE;
    bool is_output_taken = is_standard_output(paths.json) || is_standard_output(paths.html);
    sb_show_report(report, folder, is_output_taken ? stderr : stdout);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("samebits: cannot write the report");
        status = SB_TROUBLE;
    }
    return status;
}
