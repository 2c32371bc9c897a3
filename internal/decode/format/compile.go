package format

import (
	"slices"
	"strings"
)

// Types resolves the names in a print format that the C preprocessor does not expand.
type Types interface {
	// Constant returns the value of an enumerator.
	Constant(name string) (n uint64, ok bool)
	// Integer returns how a typedef is stored.
	Integer(name string) (size int, signed, ok bool)
}

// maxDepth is far more than the kernel's macros nest.
const maxDepth = 500

// compiler reads one argument of a print format.
type compiler struct {
	event  *Event
	types  Types
	tokens []string
	depth  int
	lost   bool // it has met syntax that it does not know
}

func (c *compiler) compile(tokens []string) expr {
	inner := compiler{event: c.event, types: c.types, tokens: tokens, depth: c.depth + 1}
	x := inner.expression()
	if inner.lost || len(inner.tokens) > 0 {
		return expr{}
	}
	return x
}

func (c *compiler) peek() string {
	if len(c.tokens) == 0 {
		return ""
	}
	return c.tokens[0]
}

func (c *compiler) next() string {
	t := c.peek()
	if t == "" {
		c.lost = true
	} else {
		c.tokens = c.tokens[1:]
	}
	return t
}

func (c *compiler) accept(t string) bool { return c.peek() == t && c.next() == t }

func (c *compiler) expect(t string) { c.lost = !c.accept(t) || c.lost }

// descend enters one more level of nesting, and returns the function that leaves it.
func (c *compiler) descend() func() {
	if c.depth++; c.depth > maxDepth {
		c.tokens, c.lost = nil, true
	}
	return func() { c.depth-- }
}

func (c *compiler) expression() expr {
	defer c.descend()()
	x := c.binary(1)
	if !c.accept("?") {
		return x
	}
	yes := c.expression()
	c.expect(":")
	return conditional(x, yes, c.expression())
}

func (c *compiler) binary(least int) expr {
	x := c.unary()
	for precedence[c.peek()] >= least {
		op := c.next()
		x = binaryOp(op, x, c.binary(precedence[op]+1))
	}
	return x
}

func (c *compiler) unary() expr {
	defer c.descend()()
	switch op := c.peek(); op {
	case "!", "~", "-", "+":
		c.next()
		return unary(op, c.unary())
	case "sizeof":
		c.next()
		if typ, _, ok := c.typeName(); ok && typ.size > 0 {
			return constant(uint64(typ.size), cUlong)
		}
		if x := c.unary(); x.field != nil && !x.masked && x.field.Storage == Inline {
			return constant(uint64(x.field.Size), cUlong)
		}
		return expr{}
	}
	if typ, pointer, ok := c.typeName(); ok {
		return cast(typ, pointer, c.unary())
	}
	x := c.primary()
	for c.accept("[") {
		x = element(x, c.expression())
		c.expect("]")
	}
	return x
}

func cast(typ integer, pointer bool, x expr) expr {
	if pointer && x.number == nil {
		x.typ.size = 0 // so that it cannot be indexed
		return x
	}
	if typ.size == 0 {
		return expr{}
	}
	y := computed(typ, x.number, x)
	if y.number != nil && typ.size >= x.typ.size {
		y.field, y.masked = x.field, x.masked
	}
	return y
}

// typeName consumes a type in parentheses, if one comes next. Its size is 0 if it is no
// integer.
func (c *compiler) typeName() (typ integer, pointer, ok bool) {
	if len(c.tokens) < 3 || c.tokens[0] != "(" || !isIdentifier(c.tokens[1]) {
		return typ, false, false
	}
	end := 1 + slices.IndexFunc(c.tokens[1:], func(t string) bool { return t != "*" && !isIdentifier(t) })
	if c.tokens[end] != ")" {
		return typ, false, false
	}
	words := c.tokens[1:end]
	name := strings.Join(words, " ")
	pointer = words[len(words)-1] == "*"
	switch typ, ok = integerOf(name); {
	case strings.Contains(name, "*") && !pointer:
		return typ, false, false
	case ok:
	case words[0] == "enum":
		typ, ok = cUint, true
	case len(words) == 1:
		typ.size, typ.signed, ok = c.types.Integer(name)
	}
	if ok {
		c.tokens = c.tokens[end+1:]
	}
	return typ, pointer, ok
}

func (c *compiler) primary() expr {
	t := c.next()
	switch {
	case t == "":
	case t == "(":
		if slices.Equal(c.tokens[:min(len(c.tokens), 2)], []string{"REC", ")"}) {
			c.tokens = c.tokens[2:]
			return c.member()
		}
		x := c.expression()
		c.expect(")")
		return x
	case t == "REC":
		return c.member()
	case t[0] == '"':
		s, ok := unquote(t)
		for ok && strings.HasPrefix(c.peek(), `"`) {
			var more string
			more, ok = unquote(c.next())
			s += more
		}
		if ok {
			return stringLiteral(s)
		}
	case t[0] == '\'':
		if s, ok := unquote(t); ok && len(s) == 1 {
			return constant(uint64(s[0]), cInt)
		}
	case isDigit(t[0]):
		if n, typ, ok := literal(t); ok {
			return constant(n, typ)
		}
	case !isIdentifier(t):
		c.lost = true
	case c.peek() == "(":
		return c.call(t, arguments(c.enclosed()))
	case t == "true" || t == "false":
		return constant(truth(t == "true"), cInt)
	default:
		if n, ok := c.types.Constant(t); ok && cInt.fit(n) == n {
			return constant(n, cInt)
		} else if ok {
			return constant(n, cUlong)
		}
	}
	return expr{}
}

func (c *compiler) member() expr {
	c.expect("->")
	if f := c.event.Field(c.next()); f != nil {
		return fieldValue(f)
	}
	return expr{}
}

// enclosed consumes a pair of parentheses and returns the tokens between them.
func (c *compiler) enclosed() []string {
	depth := 0
	for i, t := range c.tokens {
		if depth += int(truth(t == "(")) - int(truth(t == ")")); depth == 0 {
			inside := c.tokens[1:i]
			c.tokens = c.tokens[i+1:]
			return inside
		}
	}
	c.tokens, c.lost = nil, true
	return nil
}
