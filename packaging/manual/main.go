// Manual writes a man page for each of sysreel's commands, from their definitions.
//
//	go run ./packaging/manual DIRECTORY VERSION DATE
package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sysreel/internal/cli"
)

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: manual DIRECTORY VERSION DATE")
		os.Exit(2)
	}
	m := manual{dir: os.Args[1], version: os.Args[2], date: os.Args[3]}
	if err := m.write(cli.Root()); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

type manual struct{ dir, version, date string }

// write writes the pages of c and of the commands below it.
func (m manual) write(c *cobra.Command) error {
	for _, sub := range subcommands(c) {
		if err := m.write(sub); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(m.dir, pageName(c)+".1"), []byte(m.page(c)), 0o644)
}

func subcommands(c *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(c.Commands()), func(sub *cobra.Command) bool { return !sub.IsAvailableCommand() })
}

func pageName(c *cobra.Command) string { return strings.ReplaceAll(c.CommandPath(), " ", "-") }

func (m manual) page(c *cobra.Command) string {
	var p page
	p.line(`.TH %s 1 %s "sysreel %s" "Sysreel Manual"`, strings.ToUpper(pageName(c)), m.date, m.version)
	p.line(".nh\n.ad l")
	p.line(".SH NAME\n%s \\- %s", pageName(c), escape(strings.ToLower(c.Short[:1])+c.Short[1:]))
	p.line(".SH SYNOPSIS\n\\fB%s\\fR%s", c.CommandPath(), escape(strings.TrimPrefix(cli.Synopsis(c), c.CommandPath())))
	p.line(".SH DESCRIPTION")
	p.prose(cmp.Or(c.Long, c.Short+"."))
	p.line(".SH EXAMPLES")
	p.verbatim(c.Example)
	if subs := subcommands(c); len(subs) > 0 {
		p.line(".SH COMMANDS")
		for _, sub := range subs {
			p.line(".TP\n.BR %s (1)\n%s", escape(pageName(sub)), escape(sub.Short))
		}
	}
	p.line(".SH OPTIONS")
	for _, topic := range cli.Topics(c) {
		if topic.Title != "" {
			p.line(".SS %s", escape(topic.Title))
		}
		topic.Flags.VisitAll(p.flag)
	}
	c.InheritedFlags().VisitAll(p.flag)
	p.line(".SH SEE ALSO")
	if c.HasParent() {
		p.line(".BR %s (1),", escape(pageName(c.Parent())))
	}
	p.line(".I /usr/share/doc/sysreel/README.md")
	return p.String()
}

// page is roff, in the man macros.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// prose fills paragraphs, but for those with indented lines.
func (p *page) prose(text string) {
	for i, paragraph := range strings.Split(text, "\n\n") {
		if i > 0 {
			p.line(".PP")
		}
		if strings.Contains("\n"+paragraph, "\n ") {
			p.verbatim(paragraph)
		} else {
			p.line("%s", escape(paragraph))
		}
	}
}

func (p *page) verbatim(text string) { p.line(".EX\n%s\n.EE", escape(text)) }

func (p *page) flag(f *pflag.Flag) {
	if f.Hidden {
		return
	}
	form := `\fB` + escape("--"+f.Name) + `\fR`
	if f.Shorthand != "" {
		form = `\fB` + escape("-"+f.Shorthand) + `\fR, ` + form
	}
	value, usage := pflag.UnquoteUsage(f)
	switch {
	case value == "" || f.Value.Type() == "count":
	case f.NoOptDefVal != "":
		form += `[=\fI` + escape(value) + `\fR]`
	default:
		form += ` \fI` + escape(value) + `\fR`
	}
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	p.line(".TP\n%s\n%s", form, escape(usage))
}

// escaper keeps text from being read as requests, and commands fit to be pasted.
var escaper = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "\n.", "\n\\&.")

func escape(text string) string { return escaper.Replace("\n" + text)[1:] }
