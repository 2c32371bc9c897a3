// Package procfs reads what /proc says about processes. A process can end at any
// moment, so a file that cannot be read is treated as empty.
package procfs

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

// Self stands for this process wherever a pid is taken. Unlike our pid, it is
// right even if /proc belongs to another pid namespace.
const Self = -1

func dir(pid int) string {
	if pid == Self {
		return "/proc/self"
	}
	return "/proc/" + strconv.Itoa(pid)
}

// Processes lists the pids of all processes.
func Processes() []int { return idsIn("/proc") }

// Threads lists the thread ids of a process, with the main thread first.
func Threads(pid int) []int { return idsIn(dir(pid) + "/task") }

func idsIn(path string) (ids []int) {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(0)
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// Exiting reports whether a thread has begun to exit, or is gone.
func Exiting(tid int) bool {
	const pfExiting = 0x4
	flags, ok := statField(fmt.Sprintf("%s/task/%d", dir(tid), tid), flagsField)
	return !ok || flags&pfExiting != 0
}

// Fields of a stat file, numbered as in proc(5).
const flagsField, startField = 9, 22

// statField reads a number from the stat file in a directory.
func statField(dir string, field int) (n int64, ok bool) {
	const afterName = 3 // the name may hold spaces and parentheses
	stat, _ := os.ReadFile(dir + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= field-afterName {
		return 0, false
	}
	n, err := strconv.ParseInt(string(fields[field-afterName]), 10, 64)
	return n, err == nil
}

// LiveThread returns a thread through which /proc shows the memory, root and
// executable of a process, as in /proc/TID/exe. That is the main thread, unless it
// has exited and left others running. If there is no such thread, it returns pid.
func LiveThread(pid int) int {
	if pid == Self || !Exiting(pid) {
		return pid
	}
	for _, tid := range Threads(pid) {
		if !Exiting(tid) {
			return tid
		}
	}
	return pid
}
