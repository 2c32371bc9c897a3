/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Copying the frames that a language runtime keeps outside the native stack. */
#pragma once

const volatile u32 runtime_frames; /* how many to take; 0 for none */

#define RUNTIME_BYTES 32768 /* the most that the item holds */

#include "goroutine.h"
#include "python.h"

/* copy_runtime_frames adds at most one ITEM_RUNTIME, whose first byte names the language. */
static __always_inline void copy_runtime_frames(struct run *r, bool remote)
{
	if (runtime_frames && !copy_goroutine(r, remote))
		copy_python_frames(r, remote);
}
