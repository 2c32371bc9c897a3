// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A PMU that stands in for Intel PT in a guest. It has that one's name, sysfs files and
 * behaviour towards the kernel, and traces only what a program asks for by writing
 * "TAG FIRST COUNT PATIENCE" to /proc/emit_trace. Never load it on a real machine.
 *
 * It is there under the names of Intel BTS and Arm SPE too, with the same packets.
 */
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/proc_fs.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <asm/msr.h>

/* The packets PSB, TSC, PSBEND and PTW, and four of PAD. No area is a multiple of this size. */
struct unit {
	u8 psb[16];
	u64 tsc;
	u8 psbend[2], ptw[2];
	u32 number, tag;
	u8 pad[4];
} __packed;

enum patience {
	HASTY,     /* A full area truncates the trace, as with hardware. */
	PATIENT,   /* The program waits for room. */
	INSISTENT, /* It also waits for an event. */
};

struct area {
	void **pages;
	unsigned long size;
	bool overwrite;
};

struct tracer {
	struct perf_output_handle handle;
	struct area *area; /* NULL while it is stopped */
	unsigned long filled;
};

static DEFINE_PER_CPU(struct tracer, tracers);

static void *setup_area(struct perf_event *event, void **pages, int count, bool overwrite)
{
	struct area *area = kmalloc(sizeof(*area), GFP_KERNEL);

	if (area)
		*area = (struct area){ pages, count * PAGE_SIZE, overwrite };
	return area;
}

static void free_area(void *area)
{
	kfree(area);
}

static void start(struct perf_event *event, int flags)
{
	struct tracer *t = this_cpu_ptr(&tracers);

	t->filled = 0;
	t->area = perf_aux_output_begin(&t->handle, event);
	event->hw.state = t->area ? 0 : PERF_HES_STOPPED;
	if (t->area)
		event->attach_state |= PERF_ATTACH_ITRACE;
}

static void stop(struct perf_event *event, int flags)
{
	struct tracer *t = this_cpu_ptr(&tracers);

	if (event->hw.state == PERF_HES_STOPPED)
		return;
	event->hw.state = PERF_HES_STOPPED;
	if (t->area->overwrite) {
		/* Intel's driver tells only the place in the area, and not how often that has wrapped. */
		t->handle.head = (t->handle.head + t->filled) % t->area->size;
		t->filled = t->area->size;
	}
	perf_aux_output_end(&t->handle, t->filled);
	t->area = NULL;
}

static int add(struct perf_event *event, int flags)
{
	if (this_cpu_ptr(&tracers)->area)
		return -EBUSY;
	event->hw.state = PERF_HES_STOPPED;
	if (!(flags & PERF_EF_START))
		return 0;
	start(event, 0);
	return event->hw.state == PERF_HES_STOPPED ? -EINVAL : 0;
}

static void read_nothing(struct perf_event *event)
{
}

static int init_event(struct perf_event *event)
{
	return event->attr.type == event->pmu->type ? 0 : -ENOENT;
}

/* Does what the interrupt of the hardware would: reports the bytes so far, and asks for more room. */
static void restart(struct tracer *t)
{
	struct perf_event *event = t->handle.event;

	stop(event, 0);
	start(event, 0);
}

/* One byte stays free, since the kernel disables an event that has none. */
static bool fits(struct tracer *t)
{
	return t->area->overwrite || t->filled + sizeof(struct unit) < t->handle.size;
}

/* Returns false if the caller is to wait and try again. Interrupts are off. */
static bool emit(u32 tag, u32 number, enum patience patience)
{
	struct tracer *t = this_cpu_ptr(&tracers);
	struct unit unit = {
		.tsc = rdtsc() << 8 | 0x19, .psbend = { 0x02, 0x23 }, .ptw = { 0x02, 0x32 }, .number = number, .tag = tag,
	};
	unsigned long i;

	if (t->area && !fits(t))
		restart(t);
	if (!t->area)
		return patience != INSISTENT;
	if (!fits(t)) {
		if (patience != HASTY)
			return false;
		perf_aux_output_flag(&t->handle, PERF_AUX_FLAG_TRUNCATED);
		stop(t->handle.event, 0);
		return true;
	}
	for (i = 0; i < sizeof(unit.psb); i++)
		unit.psb[i] = i % 2 ? 0x82 : 0x02;
	for (i = 0; i < sizeof(unit); i++) {
		unsigned long at = (t->handle.head + t->filled++) % t->area->size;

		((u8 *)t->area->pages[at / PAGE_SIZE])[at % PAGE_SIZE] = ((u8 *)&unit)[i];
	}
	if (!t->area->overwrite && t->handle.head + t->filled >= t->handle.wakeup)
		restart(t);
	return true;
}

static ssize_t write_request(struct file *file, const char __user *from, size_t size, loff_t *offset)
{
	char text[64] = "";
	u32 tag, number, count, patience;

	if (copy_from_user(text, from, min(size, sizeof(text) - 1)))
		return -EFAULT;
	if (sscanf(text, "%u %u %u %u", &tag, &number, &count, &patience) != 4)
		return -EINVAL;
	while (count > 0) {
		bool done;

		local_irq_disable();
		done = emit(tag, number, patience);
		local_irq_enable();
		if (done)
			number++, count--;
		else if (msleep_interruptible(1) || signal_pending(current))
			return -EINTR;
	}
	return size;
}

static const struct proc_ops request_ops = { .proc_write = write_request };

static ssize_t show_text(struct device *device, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%s\n", (char *)container_of(attr, struct dev_ext_attribute, attr)->var);
}

#define TEXT(file, text) (&((struct dev_ext_attribute){ __ATTR(file, 0444, show_text, NULL), text }).attr.attr)

static struct attribute *formats[] = {
	TEXT(pt, "config:0"), TEXT(cyc, "config:1"), TEXT(pwr_evt, "config:4"), TEXT(fup_on_ptw, "config:5"),
	TEXT(mtc, "config:9"), TEXT(tsc, "config:10"), TEXT(noretcomp, "config:11"), TEXT(ptw, "config:12"),
	TEXT(branch, "config:13"), TEXT(mtc_period, "config:14-17"), TEXT(cyc_thresh, "config:19-22"),
	TEXT(psb_period, "config:24-27"), NULL,
};

static struct attribute *capabilities[] = {
	TEXT(mtc, "1"), TEXT(mtc_periods, "249"), TEXT(psb_cyc, "1"), TEXT(psb_periods, "3f"),
	TEXT(cycle_thresholds, "3fff"), TEXT(ptwrite, "1"), TEXT(topa_multiple_entries, "1"), NULL,
};

static struct attribute *others[] = { TEXT(max_nonturbo_ratio, "24"), NULL };

static const struct attribute_group *groups[] = {
	&(struct attribute_group){ .name = "format", .attrs = formats },
	&(struct attribute_group){ .name = "caps", .attrs = capabilities },
	&(struct attribute_group){ .attrs = others },
	NULL,
};

static const struct pmu model = {
	.module = THIS_MODULE,
	.capabilities = PERF_PMU_CAP_EXCLUSIVE | PERF_PMU_CAP_ITRACE,
	.task_ctx_nr = perf_sw_context,
	.attr_groups = groups,
	.event_init = init_event,
	.add = add,
	.del = stop,
	.start = start,
	.stop = stop,
	.read = read_nothing,
	.setup_aux = setup_area,
	.free_aux = free_area,
};

static int __init load(void)
{
	static const char *const names[] = { "intel_pt", "intel_bts", "arm_spe_0" };
	static struct pmu pmus[ARRAY_SIZE(names)];
	int i;

	/* A warning fails the guest. An error would unload the PMUs that are registered by then. */
	for (i = 0; i < ARRAY_SIZE(names); i++) {
		pmus[i] = model;
		WARN_ON(perf_pmu_register(&pmus[i], names[i], -1));
	}
	WARN_ON(!proc_create("emit_trace", 0222, NULL, &request_ops));
	return 0;
}

/* There is no exit: in Linux 6.1 a task that has had an event keeps a pointer to its PMU. */
module_init(load);
MODULE_DESCRIPTION("A stand-in for Intel PT, for tests");
MODULE_LICENSE("Dual MIT/GPL");
