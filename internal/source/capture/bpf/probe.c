// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The kernel side of --probe. It shares the rings and the targets with trace.c,
 * but has constants and scratches of its own: many, and no larger than its
 * records can be.
 */
#include "kernel.h"

const volatile u32 copy_limit;
#define MAX_COPY copy_limit

#include "record.h"
#include "arch.h"
#include "ring.h"
#include "scratch.h"
#include "memory.h"
#include "stack.h"
#include "target.h"
#include "scope.h"
#include "slot.h"
#include "fetch.h"
#include "pairing.h"
#include "arguments.h"
#include "hit.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
