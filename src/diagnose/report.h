/* What `check` and `diff` have to say. It owns all its texts. */
#ifndef SB_DIAGNOSE_REPORT_H
#define SB_DIAGNOSE_REPORT_H

#include <stdio.h>

#include "diagnose/causes.h"
#include "diagnose/compare.h"
#include "diagnose/ranks.h"
#include "diagnose/reach.h"
#include "diagnose/timeline.h"

enum { SB_REPORT_SCHEMA = 1, SB_MAX_FINDINGS = 16, SB_MAX_CHANGES = 16, SB_MAX_REMARKS = 16 };
enum { SB_MAX_FACTS = 48, SB_COMMAND_SIZE = 4096, SB_OPTIONS_SIZE = 2048 };
enum { SB_LONGEST_SUGGESTION = SB_COMMAND_SIZE + SB_OPTIONS_SIZE + 128 };

typedef enum {
    SB_SUSPECTED,
    SB_SEEN_IN_TRACE, /* confirmed: the trace leaves no other explanation */
    SB_CURED_BY_PIN   /* confirmed: it was gone from a pair of runs with this line held still */
} sb_evidence;

/* What does not apply is empty or 0. */
typedef struct {
    sb_cause_id cause;
    sb_evidence evidence;
    bool fixed_by_run, is_backward;
    uint32_t line, inner_line, step;
    sb_ranks ranks;
    char file[PATH_MAX], inner_file[PATH_MAX];
    char op[128], tensor[128], module[256], subject[256];
    /* The collective that took the difference to other ranks. */
    char collective[128], collective_file[PATH_MAX];
    uint32_t collective_line;
    const char *summary, *why, *fix; /* constants; `why` may be NULL */
} sb_finding;

typedef struct {
    sb_finding items[SB_MAX_FINDINGS];
    size_t count, left_out;
} sb_findings;

typedef struct {
    char name[64], values[2][128];
} sb_change;

typedef struct {
    sb_verdict verdict;
    int runs;
    uint32_t steps;      /* that every run agreed on or, if they differ, the step at which they part */
    uint64_t ops;        /* if there were only ops to judge by */
    const char *parting; /* what differed first, as a constant; or NULL */
    bool was_stopped;    /* at --steps */
    sb_findings findings, risks;
    sb_change changes[SB_MAX_CHANGES]; /* in the environment */
    size_t change_count;
    sb_change facts[SB_MAX_FACTS]; /* all of the environment, from the first rank that has each */
    size_t fact_count;
    bool needs_no_page; /* set beforehand, to spare the next two: they cost more than the verdict */
    sb_timeline timeline;
    sb_reach reach;
    char traces[2][PATH_MAX]; /* the folders that `diff` was given */
    char seed[24];            /* if the first run was made as `run` makes it */
    /* What a check that is made again needs. The options are quoted, with a space before each word. */
    char options[SB_OPTIONS_SIZE];
    int asked_runs; /* or 0 */
    bool is_job;    /* it was made in many tasks */
    char remarks[SB_MAX_REMARKS][PATH_MAX + 768];
    size_t remark_count;
    char command[SB_COMMAND_SIZE], trouble[PATH_MAX + 1024], last_lines[4096];
} sb_report;

/* Each distinct remark is kept once. */
void sb_add_remark(sb_report *report, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Paths below `folder` are shown relative to it. It may be NULL. */
void sb_write_text_report(const sb_report *report, const char *folder, FILE *stream);
void sb_write_json_report(const sb_report *report, FILE *stream);
void sb_write_html_report(const sb_report *report, const char *folder, FILE *stream);

/* The rest is wording that the reports share. What does not apply is empty or NULL. */
typedef struct {
    char op[512], ranks[32], spread[PATH_MAX + 256], fix[SB_LONGEST_SUGGESTION];
    const char *other_fix, *status;
} sb_phrases;

void sb_phrase_finding(const sb_report *report, const sb_finding *finding, const char *folder,
                       sb_phrases *phrases);

/* It leaves out the cause of trouble, and so holds none of the user's text. */
void sb_append_headline(const sb_report *report, sb_text *text);
const char *sb_name_of_verdict(sb_verdict verdict);
const char *sb_risks_heading(const sb_report *report);

/* The user's command, or the word COMMAND if pasting what is known of it could do something else. */
const char *sb_pastable_command(const sb_report *report);

#endif
