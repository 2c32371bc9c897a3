package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// help prints a command's help, with the examples first.
func help(c *cobra.Command, _ []string) {
	var b strings.Builder
	section := func(title, text string) {
		if text != "" {
			fmt.Fprintf(&b, "\n%s%s\n", title, strings.TrimRight(text, "\n"))
		}
	}
	section("Examples:\n", c.Example)
	section("Usage:\n  ", Synopsis(c))
	section("", cmp.Or(c.Long, c.Short+"."))
	var commands strings.Builder
	for _, sub := range c.Commands() {
		if sub.IsAvailableCommand() {
			fmt.Fprintf(&commands, "  %-11s %s\n", sub.Name(), sub.Short)
		}
	}
	section("Commands:\n", commands.String())
	for _, topic := range Topics(c) {
		section(cmp.Or(topic.Title, "Flags")+":\n", topic.Flags.FlagUsages())
	}
	section("Global flags:\n", c.InheritedFlags().FlagUsages())
	_, _ = io.WriteString(c.OutOrStdout(), b.String()[1:]) // The reader may be head, and have left.
}

// Synopsis returns the form of a command's line.
func Synopsis(c *cobra.Command) string {
	if !c.Runnable() {
		return c.CommandPath() + " COMMAND [argument...]"
	}
	return c.UseLine()
}

// Topic is a group of a command's flags. A command with few flags has one topic, without a title.
type Topic struct {
	Title string
	Flags *pflag.FlagSet
}

// topicKey is the annotation that has the title of a flag's topic.
const topicKey = "topic"

// topic puts the flags that have been registered since the last topic under a title.
func topic(fs *pflag.FlagSet, title string) {
	fs.VisitAll(func(f *pflag.Flag) {
		if f.Annotations[topicKey] == nil {
			_ = fs.SetAnnotation(f.Name, topicKey, []string{title}) // The flag exists.
		}
	})
}

// Topics returns the flags of c that are not hidden, in their order. Those without a topic,
// such as --help, join the last one.
func Topics(c *cobra.Command) (topics []Topic) {
	c.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		title := strings.Join(f.Annotations[topicKey], "")
		if len(topics) == 0 || title != "" && title != topics[len(topics)-1].Title {
			topics = append(topics, Topic{title, &pflag.FlagSet{}})
		}
		topics[len(topics)-1].Flags.AddFlag(f)
	})
	return topics
}
