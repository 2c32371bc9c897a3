package stuck

import (
	"fmt"
	"time"

	"sysreel/internal/symbol/hotspot"
)

// readJava explains the waits of a JVM's threads.
func readJava(s *subject) *findings {
	waits, ok := s.java.Waits(uint32(s.pid))
	if !ok {
		return nil
	}
	byInner := map[int]*Thread{}
	for _, t := range s.threads {
		byInner[t.status.inner] = t
	}
	// One of the threads that wait for a monitor wakes now and then to check it, so it may not
	// sleep through the whole report. It is enough that all sleep through one reading.
	const attempts = 5
	var f *findings
	for range attempts {
		before := map[int]status{}
		for _, w := range waits {
			if t := byInner[w.TID]; t != nil {
				before[w.TID] = statusOf(t.PID, t.TID)
			}
		}
		waits, _ = s.java.Waits(uint32(s.pid))
		f = &findings{waits: map[int]runtimeWait{}}
		settled := true
		for _, w := range waits {
			t := byInner[w.TID]
			if t == nil || t.Call == nil || t.name != "futex" {
				continue
			}
			// The thread's call and stack were read earlier, and the wait must belong to those.
			now := statusOf(t.PID, t.TID)
			if !now.asleep() || now != before[w.TID] {
				settled = settled && w.Kind != hotspot.Entering
			} else if now == t.status || w.Kind == hotspot.Entering && entersMonitor(t) {
				timed := w.Kind != hotspot.Entering && t.Call.Args[3] != 0
				f.waits[t.TID] = runtimeWait{Wait: javaWait(w, byInner[w.Owner]), timed: timed, steady: true}
			}
		}
		if settled || time.Now().After(s.deadline) {
			break
		}
	}
	return f
}

// entersMonitor reports whether a thread is in a futex call on the same word as when its call
// was read. A JVM gives each thread one word for monitors, and another for parking.
func entersMonitor(t *Thread) bool {
	var number int
	var word uint64
	_, err := fmt.Sscan(procFile("%d/task/%d/syscall", t.PID, t.TID), &number, &word)
	return err == nil && number == int(t.Call.Nr) && word == t.Call.Args[0]
}

func javaWait(w hotspot.Wait, owner *Thread) Wait {
	name, object := "an object", ""
	if w.Class != "" {
		object = fmt.Sprintf("%s@%#x", w.Class, w.Object)
		name = object
	}
	wait := Wait{Object: object, relation: "held by"}
	switch w.Kind {
	case hotspot.Waiting:
		return Wait{Kind: Condition, Object: object, what: "a notification on " + name, Unknown: "any thread can give it"}
	case hotspot.Parked:
		return Wait{Kind: Condition, Object: object, what: name, Unknown: "it has no owner"}
	case hotspot.Entering:
		wait.Kind, wait.what = Monitor, "the monitor of "+name
	case hotspot.Locking:
		wait.Kind, wait.what = Mutex, name
	}
	if owner == nil {
		wait.Unknown = "it names no living thread as its owner"
	} else {
		wait.Holders = [][]Party{{owner.Party}}
	}
	return wait
}
