/* At which steps two runs agree, in a fixed amount of memory however long they are. */
#ifndef SB_DIAGNOSE_TIMELINE_H
#define SB_DIAGNOSE_TIMELINE_H

#include "diagnose/compare.h"

enum { SB_MAX_CELLS = 50 };

/* A cell of several steps has the greatest of their marks. */
typedef enum { SB_NOTHING_TO_COMPARE, SB_AGREES, SB_IN_ONE_RUN, SB_DISAGREES } sb_mark;

typedef struct {
    uint8_t marks[SB_MAX_CELLS];
    sb_mark worst;
    uint32_t worst_from; /* the first step that has that mark */
} sb_timeline_row;

/* If the runs part, a cell begins at that step. */
typedef struct {
    int cell_count; /* 0 if there is nothing to show */
    uint32_t first_step, last_step, steps_per_cell;
    int64_t origin;                   /* where the first cell would begin if it were whole */
    sb_timeline_row rows[SB_CARRIED]; /* for each kind of checkpoint that is judged */
} sb_timeline;

/* For a pair that has been compared. */
void sb_draw_timeline(const sb_pair *pair, sb_timeline *timeline);

SB_INLINE int sb_cell_of(const sb_timeline *timeline, uint32_t step) {
    return (int)((step - timeline->origin) / timeline->steps_per_cell);
}

#endif
