/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The types of python.h that a scratch holds. */
#pragma once

/* Where one version of CPython keeps things. Layout in package python explains each field. */
struct python_layout {
	u8 minor;
	u8 thread_id, top, current_frame, outer_call;
	u8 previous, code, instruction, is_entry, owner;
	u8 name, file, line_table, first_line, first_traceable, bytecode;
	u8 ascii_size, compact_size;
	u16 basic_size;
	u32 unused;
};

#define PTHREAD_KEYS 32 /* those that glibc keeps in the thread itself */

struct python_walk {
	struct python_layout layout;
	u32 key, attempt; /* of the search for the thread's state */
	u32 likely;	  /* the layout that fitted last */
	u32 start;	  /* of the item's data in the record */
	u64 pthread;
	u64 frame; /* the next to copy, or 0 at the end */
	u64 call;  /* the C frame of the interpreter that runs it, up to 3.11 */
	u64 code_type, string_type;
	u64 file; /* the string that was copied last */
	u64 previous, instruction, owner; /* of the frame */
	u64 table, table_left, table_start; /* of its lines, while they are copied */
	u64 word, text[5];
	/* The object that is being read. Any offset of a layout lies within it. */
	u64 object[33];
	struct {
		u64 sequence, value;
	} keys[PTHREAD_KEYS];
};
