// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The kernel side of sysreel trace. Each part builds on those above it. */
#include "kernel.h"
#include "record.h"
#include "arch.h"
#include "ring.h"
#include "scratch.h"
#include "descriptor.h"
#include "memory.h"
#include "target.h"
#include "plan.h"
#include "stack.h"
#include "scope.h"
#include "filter.h"
#include "tally.h"
#include "call.h"
#include "syscall.h"
#include "lifecycle.h"
#include "adopt.h"
#include "pending.h"
#include "uring.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
