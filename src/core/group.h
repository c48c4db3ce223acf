/* Loops that store through computed addresses take a group at a time, and work all its addresses out before
 * the first store. Many virtual machines let no load pass a store whose address is unknown, and would
 * otherwise take the items strictly in turn. */
#ifndef SB_CORE_GROUP_H
#define SB_CORE_GROUP_H

#include "core/base.h"

enum { SB_GROUP = 8 };

#define SB_EACH_IN_GROUP SB_UNROLL for (int i = 0; i < SB_GROUP; i++)

#endif
