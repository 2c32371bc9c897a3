// Package redis finds the commands of Redis, in RESP2 and RESP3.
//
// An operation is the command with its subcommand or its first key. Other arguments are
// values, and so only details. A status gives the form of a reply and not its data.
package redis

import (
	"bytes"
	"strconv"
	"strings"

	"sysreel/internal/decode/protocol"
)

// Protocol is Redis's.
var Protocol = protocol.Protocol{Name: "redis", Detect: detect, New: newParser}

const (
	// maxLine and maxWord are how much of a line and of a bulk string is kept.
	maxLine, maxWord = 1 << 10, 256
	maxCommand       = 32
	// maxElements keeps the count of the elements that are due from overflowing.
	maxElements = 1 << 40
)

// detect takes an array that starts with a word. A reply can look the same, so in mid-stream
// the word must be a known command.
func detect(head []byte, first bool) protocol.Verdict {
	if first && head[0] != '*' {
		return protocol.Prefix(head, "PING\r\n")
	}
	for _, mark := range []byte{'*', '$', 0} {
		line, rest, ended := bytes.Cut(head, []byte("\r\n"))
		if !ended {
			if len(head) > maxCommand || mark != 0 && len(head) > 0 && head[0] != mark {
				return protocol.No
			}
			return protocol.Maybe
		}
		if mark == 0 {
			if name, form := lookUp(line); form != unknown || first && name != "" {
				return protocol.Yes
			}
		} else if n, ok := protocol.Number(bytes.TrimPrefix(line, []byte{mark}), 10); !ok || n == 0 || line[0] != mark {
			break
		}
		head = rest
	}
	return protocol.No
}

// value is the command or the reply that a side is sending.
type value struct {
	lines protocol.Lines
	// due counts the elements that have yet to begin, at any depth. Nothing else is needed
	// to find the end.
	due uint64
	// bulk counts the bytes that are left of a bulk string, with its line's end.
	bulk uint64
	// word is the start of the bulk string, if keep says that it is wanted, and length is its length.
	word   []byte
	keep   int
	length uint64

	size uint64
	// kind is the type of the outermost value, or 0 before that, and count is its length.
	kind  byte
	count uint64
	// index counts the elements that have ended.
	index int
	// first is a reply's first word, or its text if it is a simple string or an error.
	first string
}

// command is one that waits for its reply.
type command struct {
	x    *protocol.Exchange
	name string
	form form
	// replies is how many are due: one for each channel of a subscription.
	replies uint64
}

type parser struct {
	log     protocol.Log
	sides   [2]value
	open    command
	waiting protocol.Queue[command]
	// subscribed says that RESP2's messages may come unasked, and pushes that the server has
	// shown that it speaks RESP3, where those have a type of their own.
	subscribed, pushes bool
}

func newParser(log protocol.Log, _ bool) protocol.Parser { return &parser{log: log} }

func (p *parser) Close() {}

func (p *parser) Body(from protocol.Side) uint64 {
	if v := &p.sides[from]; v.keep == 0 {
		return v.bulk
	}
	return 0
}

func (p *parser) Feed(from protocol.Side, in *protocol.Input) (err error) {
	for v := &p.sides[from]; in.Len() > 0 && err == nil; {
		if v.bulk > 0 {
			data, n := in.Skip(v.bulk)
			kept := data[:min(len(data), v.keep)]
			if v.word, v.keep = append(v.word, kept...), v.keep-len(kept); uint64(len(data)) < n {
				v.keep = 0
			}
			if v.bulk, v.size = v.bulk-n, v.size+n; v.bulk == 0 {
				err = p.element(from, v.word, uint64(len(v.word)) < v.length)
			}
			continue
		}
		if from == protocol.Client && p.open.x == nil && !v.lines.Begun() && len(in.Data) > 0 && in.Data[0] > ' ' {
			p.open.x = p.log.Begin()
		}
		var line protocol.Line
		switch line, err = v.lines.Next(in, maxLine); {
		case line.Size == 0 || len(line.Text) == 0 && v.kind == 0:
		case len(line.Text) == 0 || from == protocol.Client && p.open.x == nil:
			err = protocol.ErrMalformed
		case from == protocol.Client && v.kind == 0 && line.Text[0] != '*':
			err = p.inline(line)
		default:
			v.size += line.Size
			err = p.line(from, line.Text[0], line.Text[1:])
		}
	}
	return err
}

// inline takes a command that is a plain line of words.
func (p *parser) inline(line protocol.Line) (err error) {
	words := bytes.Fields(line.Text)
	if len(words) == 0 {
		return protocol.ErrMalformed
	}
	if _, form := lookUp(words[0]); form == unknown {
		return protocol.ErrMalformed
	}
	v := &p.sides[protocol.Client]
	v.kind, v.size, v.count = '*', line.Size, uint64(len(words))
	for i := 0; i < len(words) && err == nil; i++ {
		v.due = uint64(len(words) - 1 - i)
		err = p.element(protocol.Client, words[i], line.Cut && v.due == 0)
	}
	return err
}

// line takes the line with which an element begins.
func (p *parser) line(from protocol.Side, kind byte, text []byte) error {
	v := &p.sides[from]
	outermost := v.kind == 0
	n, counted := protocol.Number(text, 10)
	if outermost {
		v.kind, v.count = kind, n
	} else if v.due--; from == protocol.Client && kind != '$' {
		return protocol.ErrMalformed
	}
	switch {
	case (kind == '$' || kind == '*') && string(text) == "-1":
		if outermost {
			v.kind = '_'
		}
		return p.element(from, nil, false)
	case strings.IndexByte("+-:_#,(", kind) >= 0:
		return p.element(from, text, false)
	case !counted || n > maxElements || v.due > maxElements:
	case kind == '$' || kind == '=' || kind == '!':
		v.bulk, v.length, v.word, v.keep = n+2, n, v.word[:0], 0
		if v.index == 0 && (kind == '!' || !outermost) || from == protocol.Client && (v.index <= 2 || p.open.x.Detailed) {
			v.keep = int(min(n, maxWord))
		}
		return nil
	case kind == '*' || kind == '~' || kind == '>' || kind == '%' || kind == '|':
		if v.due += n; kind == '%' || kind == '|' {
			v.due += n
		}
		if kind == '|' { // Attributes come before the value that they describe.
			v.due++
		}
		if v.due == 0 {
			return p.end(from)
		}
		return nil
	}
	return protocol.ErrMalformed
}

// element takes one that has no others inside it.
func (p *parser) element(from protocol.Side, text []byte, cut bool) error {
	v := &p.sides[from]
	switch c := &p.open; {
	case from == protocol.Server:
		if v.index == 0 && (v.kind == '+' || v.kind == '-' || v.kind == '!' || v.kind == '>' || p.subscribed) {
			v.first = string(text)
		}
	case v.index == 0:
		if c.name, c.form = lookUp(text); c.name == "" || cut {
			return protocol.ErrMalformed
		}
		c.x.Name(c.name, nil, false)
	case v.index == 1 && c.form == keyed:
		c.x.Name(c.name, text, cut)
	case v.index == 1 && c.form == grouped:
		subcommand, _ := lookUp(text)
		c.x.Name(c.name, []byte(subcommand), false)
	case v.index == 2 && c.x.Operation == "CLIENT REPLY" && !bytes.EqualFold(text, []byte("on")):
		c.x.Status = "no reply asked for"
		p.log.Finish(c.x)
		return protocol.ErrOpaque
	case c.x.Detailed:
		c.x.Detail(from, "argument "+strconv.Itoa(v.index), text, cut)
	}
	if v.index++; v.due == 0 {
		return p.end(from)
	}
	return nil
}

func (p *parser) end(from protocol.Side) error {
	v := p.sides[from]
	p.sides[from] = value{word: v.word[:0]}
	if from == protocol.Server {
		return p.reply(&v)
	}
	c := p.open
	if p.open = (command{}); c.name == "" {
		p.log.Finish(c.x) // The server ignores an empty array.
		return nil
	}
	c.x.Bytes[from], c.replies = v.size, max(v.count, 2)-1
	p.subscribed = p.subscribed || c.form == subscribing
	p.waiting.Push(c)
	return nil
}

func (p *parser) reply(v *value) error {
	p.pushes = p.pushes || v.kind == '>'
	confirms := false
	if v.kind == '>' || v.kind == '*' && p.subscribed && !p.pushes {
		confirms = p.waiting.Len() > 0 && p.waiting.At(0).form == subscribing && strings.EqualFold(p.waiting.At(0).name, v.first)
		if !confirms && (v.kind == '>' || isPush(v.first)) {
			return nil
		}
	}
	if p.waiting.Len() == 0 {
		return protocol.ErrMalformed
	}
	c := p.waiting.At(0)
	x, streams := c.x, c.form == streaming
	x.Bytes[protocol.Server] += v.size
	if c.replies--; confirms && c.replies > 0 {
		return nil
	}
	if x.Status, x.Error = v.status(), v.kind == '-' || v.kind == '!'; confirms {
		x.Status = "OK"
	} else if x.Error {
		x.Detail(protocol.Server, "message", []byte(v.first), false)
	}
	streams = streams && !x.Error
	if p.log.Finish(p.waiting.Pop().x); streams {
		return protocol.ErrOpaque
	}
	return nil
}

func isPush(word string) bool {
	switch word {
	case "message", "pmessage", "smessage", "unsubscribe", "punsubscribe", "sunsubscribe":
		return true
	}
	return false
}

func (v *value) status() string {
	switch v.kind {
	case '+', '-', '!':
		// A status and the code of an error are in capitals. Anything else may be data.
		word, _, _ := strings.Cut(v.first, " ")
		if word != "" && len(word) <= maxCommand && !strings.ContainsFunc(word, func(r rune) bool { return r < 'A' || r > 'Z' }) {
			return word
		} else if v.kind != '+' {
			return "error"
		}
		return "string"
	case '$', '=':
		return protocol.Count(v.count, "byte")
	case '*', '~':
		return protocol.Count(v.count, "element")
	case '%':
		return protocol.Count(v.count, "pair")
	case '_':
		return "nil"
	case '#':
		return "boolean"
	case ',':
		return "double"
	case '|':
		return "value"
	}
	return "integer"
}
