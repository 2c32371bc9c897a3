package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// xsys is what the pinned golang.org/x/sys/unix knows. It is generated from
// newer headers than Debian has, and from the C library's. It is read as text,
// since only one architecture of it can be imported.
type xsys struct {
	text      [len(targets)]string
	constants [len(targets)]map[string]string
}

var (
	goConstant = regexp.MustCompile(`(?m)^\t(\w+) += (?:syscall\.\w+\()?(-?(?:0x[0-9a-f]+|\d+))\)?$`)
	goSyscall  = regexp.MustCompile(`(?m)^\tSYS_(\w+) += (\d+)$`)
	goErrno    = regexp.MustCompile(`(?m)^\t\{(\d+), "(E\w+)", "(.+)"\},$`)
)

func loadXSys() (*xsys, error) {
	dir, err := output(exec.Command("go", "list", "-f", "{{.Dir}}", "golang.org/x/sys/unix"))
	if err != nil {
		return nil, err
	}
	var sys xsys
	for t, target := range targets {
		arch := "_" + target.goarch
		for _, file := range []string{"zerrors_linux", "ztypes_linux", "zerrors_linux" + arch, "ztypes_linux" + arch, "zsysnum_linux" + arch} {
			text, err := os.ReadFile(filepath.Join(strings.TrimSpace(dir), file+".go"))
			if err != nil {
				return nil, err
			}
			sys.text[t] += string(text)
		}
		sys.constants[t] = map[string]string{}
		for _, m := range goConstant.FindAllStringSubmatch(sys.text[t], -1) {
			sys.constants[t][m[1]] = m[2]
		}
	}
	return &sys, nil
}

// newerSyscalls are in asm-generic/unistd.h and not yet in x/sys. New calls have
// one number on all three ABIs. Once x/sys has one, its table fails to compile.
const newerSyscalls = `472: "fchroot",
`

func syscallTables(sys *xsys) string {
	var b strings.Builder
	for t, target := range targets {
		fmt.Fprintf(&b, "\nvar %sSyscalls = [...]string{\n", target.name)
		for _, m := range goSyscall.FindAllStringSubmatch(sys.text[t], -1) {
			// This constant marks the start of a range of numbers, and is not a syscall.
			if m[1] != "ARCH_SPECIFIC_SYSCALL" {
				fmt.Fprintf(&b, "%s: %q,\n", m[2], strings.ToLower(m[1]))
			}
		}
		b.WriteString(newerSyscalls + "}\n")
	}
	return b.String()
}

// kernelSpelling gives the kernel's name for an error that has two.
var kernelSpelling = strings.NewReplacer("ENOTSUP", "EOPNOTSUPP", "EFSCORRUPTED", "EUCLEAN", "EFSBADCRC", "EBADMSG")

// errnoTable restores the initial capital that x/sys removes from glibc's messages.
func errnoTable(sys *xsys) string {
	var b strings.Builder
	b.WriteString("\nvar errnos = [...]errno{\n")
	for _, m := range goErrno.FindAllStringSubmatch(sys.text[0], -1) {
		fmt.Fprintf(&b, "%s: {%q, %q},\n", m[1], kernelSpelling.Replace(m[2]), strings.ToUpper(m[3][:1])+m[3][1:])
	}
	b.WriteString("}\n")
	return b.String()
}
