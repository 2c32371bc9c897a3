// Package kallsyms reads the kernel's lists of symbols and of modules, and names
// kernel addresses from them.
package kallsyms

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

// Symbol is a function or variable of the kernel.
type Symbol struct {
	Start, End uint64
	Name       string
	// Module is such as "[ext4]", or empty for the kernel proper.
	Module string

	code bool
}

// Table holds symbols by address.
type Table []Symbol

// Parse reads the list. Where the kernel hides addresses, the table is empty.
func Parse(text string) Table {
	t := make(Table, 0, strings.Count(text, "\n"))
	var textStart, textEnd, imageEnd uint64
	for e := range Entries(text) {
		// Per-CPU variables are listed by their small offsets.
		if !IsKernel(e.Addr) {
			continue
		}
		s := Symbol{Start: e.Addr, Name: e.Name, Module: e.Module, code: e.IsCode}
		switch s.Name {
		case "_stext":
			textStart = e.Addr
		case "_etext":
			textEnd = e.Addr
		case "_end":
			imageEnd = e.Addr
		}
		t = append(t, s)
	}
	// The kernel lists the best name for an address first. The exception is a
	// syscall without arguments, whose 32-bit alias comes first.
	rank := func(s *Symbol) int { return len(s.Name) - len(strings.TrimPrefix(s.Name, "__ia32_")) }
	slices.SortStableFunc(t, func(a, b Symbol) int { return cmp.Or(cmp.Compare(a.Start, b.Start), rank(&a)-rank(&b)) })
	t = slices.CompactFunc(t, func(a, b Symbol) bool { return a.Start == b.Start })

	// The list has no sizes. A symbol reaches to the next only within one piece of memory.
	const page = 4096
	for i := range t {
		s, next := &t[i], Symbol{Start: ^uint64(0)}
		if i+1 < len(t) {
			next = t[i+1]
		}
		switch {
		case s.Module == "[bpf]":
			// BPF programs come and go in shared pages, so the list is soon out of date for them.
			s.End = s.Start
		case s.Module != "" && (next.Module != s.Module || next.code != s.code):
			s.End = min(next.Start, s.Start|(page-1)+1)
		case s.Module != "", s.Start >= textStart && s.Start < textEnd, !s.code && s.Start < imageEnd:
			s.End = next.Start
		default:
			s.End = s.Start
		}
	}
	return t
}

// IsKernel reports whether an address lies in the kernel's half of a 64-bit address space.
func IsKernel(addr uint64) bool { return addr>>63 != 0 }

// Find returns the symbol that covers addr, or nil.
func (t Table) Find(addr uint64) *Symbol {
	i := sort.Search(len(t), func(i int) bool { return t[i].Start > addr })
	if i == 0 || addr >= t[i-1].End {
		return nil
	}
	return &t[i-1]
}
