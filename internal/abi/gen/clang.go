package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// compiler asks clang what the kernel's headers say.
type compiler struct {
	root string // of the unpacked headers
}

func newCompiler() (*compiler, error) {
	root, err := kernelHeaders()
	if err != nil {
		return nil, fmt.Errorf("get kernel headers: %w", err)
	}
	return &compiler{root}, nil
}

// prelude supplies what "make headers_install" would strip from the headers,
// and what they expect of a C library.
const prelude = `
#define __EXPORTED_HEADERS__
#define __user
#define __force
#define __iomem
#define __attribute_const__
#define __packed __attribute__((packed))
#include <stddef.h>
#include <stdint.h>
typedef unsigned short sa_family_t;
struct sockaddr { sa_family_t sa_family; char sa_data[14]; };
#define sockaddr_storage __kernel_sockaddr_storage
#define MSG_FIN 0x200
`

func (c *compiler) run(t target, headers []string, body string, flags ...string) (string, error) {
	var src strings.Builder
	src.WriteString(prelude)
	for _, h := range headers {
		fmt.Fprintf(&src, "#include <%s>\n", h)
	}
	src.WriteString(body)

	flags = append(flags, "--target="+t.triple, "-ffreestanding", "-nostdlibinc", "-w", "-x", "c", "-o", "-", "-")
	for _, dir := range []string{"arch/" + t.arch + "/include/uapi", "include/uapi", shimDir} {
		flags = append(flags, "-I", filepath.Join(c.root, dir))
	}
	cmd := exec.Command("clang-19", flags...)
	cmd.Stdin = strings.NewReader(src.String())
	return output(cmd)
}

var (
	objectMacro = regexp.MustCompile(`^#define (\w+) \S`)
	enumerator  = regexp.MustCompile(`\b_*[A-Z][A-Z0-9]*_\w+`)
	element     = regexp.MustCompile(`(?m)^@value\d+ = .* i64 (-?\d+)`)
)

// declared returns the macros and enumerators of the headers, in order. Once
// macros are expanded, only enumerators are left in capitals.
func (c *compiler) declared(t target, headers []string) ([]string, error) {
	text, err := c.run(t, headers, "", "-E", "-dD", "-P")
	if err != nil {
		return nil, err
	}
	var names []string
	seen := map[string]bool{}
	for line := range strings.Lines(text) {
		var found []string
		if !strings.HasPrefix(line, "#") {
			found = enumerator.FindAllString(line, -1)
		} else if m := objectMacro.FindStringSubmatch(line); m != nil {
			found = m[1:]
		}
		for _, name := range found {
			if !seen[name] {
				seen[name] = true
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// evaluate returns the values of constant expressions, each zero-extended from
// its type's width.
func (c *compiler) evaluate(t target, headers, exprs []string) ([]uint64, error) {
	var body strings.Builder
	for i, e := range exprs {
		fmt.Fprintf(&body, "const uint64_t value%d = sizeof(%[2]s) > 4 ? (uint64_t)(%[2]s) : (uint32_t)(%[2]s);\n", i, e)
	}
	ir, err := c.run(t, headers, body.String(), "-S", "-emit-llvm")
	if err != nil {
		return nil, err
	}
	var values []uint64
	for _, m := range element.FindAllStringSubmatch(ir, -1) {
		v, err := strconv.ParseInt(m[1], 10, 64)
		if err != nil {
			return nil, err
		}
		values = append(values, uint64(v))
	}
	if len(values) != len(exprs) {
		return nil, fmt.Errorf("clang gave %d values for %d expressions", len(values), len(exprs))
	}
	return values, nil
}
