// Package python names the frames of CPython. The kernel copies them at the event (see
// bpf/python.h in package capture), and a Thread copies them from a running process in
// the same form. A Runtime puts them among the native frames.
package python

import (
	"path"
	"strconv"
	"strings"
)

// Layout says where one version keeps things, on any 64-bit machine. An offset of 0 stands
// for a field that the version lacks, except in Code and CurrentFrame. The BPF programs
// read it as a struct python_layout.
type Layout struct {
	Minor uint8
	// ThreadID and Top are in a PyThreadState. Top points to the innermost frame, or in
	// 3.11 and 3.12 to a _PyCFrame, which has that at CurrentFrame and its own caller at
	// OuterCall. In 3.10, CurrentFrame is where the thread state has its CFrame.
	ThreadID, Top, CurrentFrame, OuterCall uint8
	// These are in a frame. Instruction is a pointer if there is a Bytecode, and else an index.
	Previous, Code, Instruction, IsEntry, Owner uint8
	// These are in a code object.
	Name, File, LineTable, FirstLine, FirstTraceable, Bytecode uint8
	// These are the sizes of the headers of a str.
	ASCIISize, CompactSize uint8
	// BasicSize is that of the type of code if there is a Bytecode, and else of the type of
	// frames. It differs in all versions, and so tells which layout a process has.
	BasicSize uint16
	_         uint32
}

// Layouts has every version that is known.
var Layouts = [...]Layout{
	{
		Minor: 9, ThreadID: 176, Top: 24, Previous: 24, Code: 32, Instruction: 104,
		Name: 112, File: 104, LineTable: 120, FirstLine: 40, ASCIISize: 48, CompactSize: 72, BasicSize: 368,
	},
	{
		Minor: 10, ThreadID: 176, Top: 24, CurrentFrame: 48, OuterCall: 8, Previous: 24, Code: 32, Instruction: 96,
		Name: 112, File: 104, LineTable: 120, FirstLine: 40, ASCIISize: 48, CompactSize: 72, BasicSize: 360,
	},
	{
		Minor: 11, ThreadID: 152, Top: 56, CurrentFrame: 8, OuterCall: 16, Previous: 48, Code: 32, Instruction: 56, IsEntry: 68, Owner: 69,
		Name: 128, File: 112, LineTable: 136, FirstLine: 72, FirstTraceable: 168, Bytecode: 184, ASCIISize: 48, CompactSize: 72, BasicSize: 184,
	},
	{
		Minor: 12, ThreadID: 136, Top: 56, OuterCall: 8, Previous: 8, Instruction: 56, Owner: 70,
		Name: 128, File: 112, LineTable: 136, FirstLine: 68, FirstTraceable: 176, Bytecode: 192, ASCIISize: 40, CompactSize: 56, BasicSize: 192,
	},
	{
		Minor: 13, ThreadID: 152, Top: 72, Previous: 8, Instruction: 56, Owner: 70,
		Name: 128, File: 112, LineTable: 136, FirstLine: 68, FirstTraceable: 184, Bytecode: 200, ASCIISize: 40, CompactSize: 56, BasicSize: 200,
	},
	{
		Minor: 14, ThreadID: 152, Top: 72, Previous: 8, Instruction: 56, Owner: 74,
		Name: 128, File: 112, LineTable: 136, FirstLine: 68, FirstTraceable: 192, Bytecode: 208, ASCIISize: 40, CompactSize: 56, BasicSize: 208,
	},
}

// versionOf returns such as "3.11" or "3.13t" for the path of an interpreter or of its
// library, and "" for any other.
func versionOf(file string) string {
	name, ok := strings.CutPrefix(strings.TrimPrefix(path.Base(file), "lib"), "python")
	if !ok {
		return ""
	}
	name, _, _ = strings.Cut(strings.TrimSuffix(name, " (deleted)"), ".so")
	// Of the letters for the kinds of build, only that for free threading changes a layout.
	name = strings.TrimRight(name, "dmu")
	major, minor, _ := strings.Cut(strings.TrimSuffix(name, "t"), ".")
	if _, err := strconv.ParseUint(minor, 10, 8); err != nil || major != "2" && major != "3" {
		return ""
	}
	return name
}

// known reports whether a result of versionOf has a layout.
func known(version string) bool {
	minor, err := strconv.Atoi(strings.TrimPrefix(version, "3."))
	return err == nil && minor >= int(Layouts[0].Minor) && minor <= int(Layouts[len(Layouts)-1].Minor)
}
