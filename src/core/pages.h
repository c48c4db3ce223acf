#ifndef SB_CORE_PAGES_H
#define SB_CORE_PAGES_H

#include <stdint.h>
#include <sys/mman.h>

enum { SB_HUGE_PAGE = 2 << 20, SB_WORTH_HUGE_PAGES = 2 * SB_HUGE_PAGE };

/* For memory that was just allocated. malloc often gets a large block afresh from the system, and faulting
 * that in by small pages can take longer than the op. It is only a wish, which the system may refuse. */
static inline void sb_wish_for_huge_pages(void *memory, size_t size) {
    size_t padding = -(uintptr_t)memory % SB_HUGE_PAGE;
    if (memory && size >= SB_WORTH_HUGE_PAGES)
        madvise((char *)memory + padding, (size - padding) / SB_HUGE_PAGE * SB_HUGE_PAGE, MADV_HUGEPAGE);
}

#endif
