package main

import (
	"debug/elf"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// resolveFigure times one definition in a program with 100 MB of DWARF. The
// function is in the last unit, and both tools search every unit for inlined copies.
func (b *bench) resolveFigure() error {
	program, size, err := b.buildLargeProgram(b.scaled(100e6))
	if err != nil {
		return err
	}
	peers := []*tool{sysreel, perf}
	commands := [][]string{{b.sysreel, "probe"}, {"perf", "--buildid-dir", b.dir, "probe"}}
	seconds, lines := make([][]float64, len(peers)), make([]string, len(peers))
	for round := range b.rounds + 1 { // the first warms the page cache
		for i, t := range peers {
			if !b.uses(t) {
				continue
			}
			start := time.Now()
			if lines[i], err = b.printed(append(commands[i], "-x", program, "-D", "wanted text:string count")...); err != nil {
				return err
			} else if round > 0 {
				seconds[i] = append(seconds[i], time.Since(start).Seconds())
			}
		}
	}
	ours, theirs := median(seconds[0]), median(seconds[1])
	if !math.IsNaN(ours+theirs) && lines[0] != lines[1] {
		return fmt.Errorf("sysreel and perf resolve differently:\n%s%s", lines[0], lines[1])
	}
	b.report.judge(fmt.Sprintf("Resolving a function in %.0f MB of DWARF", float64(size)/1e6), "No slower than perf probe",
		show("%.0f ms", 1e3*ours)+", perf "+show("%.0f ms", 1e3*theirs), atMost(ours, theirs))
	return nil
}

// buildLargeProgram links one optimised unit as many times as it takes to have so many bytes of DWARF.
func (b *bench) buildLargeProgram(want int) (program string, size int, err error) {
	var unit strings.Builder
	unit.WriteString("#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n")
	for i := range 100 {
		fmt.Fprintf(&unit, `
struct node%[1]d { struct node%[1]d *next; const char *name; long weights[4]; unsigned flags : %[2]d; };
static inline long weigh%[1]d(const struct node%[1]d *n, int i) { return n->weights[i & 3] * %[1]d + n->flags; }
__attribute__((used)) static long walk%[1]d(struct node%[1]d *n, const char *name, FILE *log) {
	long sum = 0;
	for (int i = 0; n; n = n->next, i++)
		if (strcmp(n->name, name)) sum += weigh%[1]d(n, i); else fprintf(log, "%%ld", weigh%[1]d(n, -i));
	return sum;
}`, i, 1+i%31)
	}
	at := func(name string) string { return filepath.Join(b.dir, name) }
	for name, text := range map[string]string{"unit": unit.String(), "last": `
__attribute__((noipa)) int wanted(const char *text, int count) { while (*text++) count++; return count; }
int main(int argc, char **argv) { return wanted(argv[0], argc) + argc; }`} {
		if err := os.WriteFile(at(name+".c"), []byte(text), 0o644); err != nil {
			return "", 0, err
		}
		if _, err := b.printed("gcc", "-g", "-O2", "-c", at(name+".c"), "-o", at(name+".o")); err != nil {
			return "", 0, err
		}
	}
	each, err := dwarfSize(at("unit.o"), ".debug_str") // The linker keeps one copy of that section.
	if err != nil {
		return "", 0, err
	}
	units := slices.Repeat([]string{at("unit.o")}, (want+want/100)/each+1)
	if _, err := b.printed(slices.Concat([]string{"gcc", "-o", at("large")}, units, []string{at("last.o")})...); err != nil {
		return "", 0, err
	}
	size, err = dwarfSize(at("large"), "")
	return at("large"), size, err
}

func dwarfSize(path, except string) (size int, err error) {
	f, err := elf.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	for _, s := range f.Sections {
		if strings.HasPrefix(s.Name, ".debug_") && s.Name != except {
			size += int(s.Size)
		}
	}
	return size, nil
}
