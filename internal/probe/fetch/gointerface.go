package fetch

import (
	"slices"

	"sysreel/internal/binary/gotype"
	"sysreel/internal/decode/hit"
	"sysreel/internal/probe"
)

// interfaceCost is how many pointers an interface counts as. Its steps are many, though few of them run.
const interfaceCost = 4

var interfaces = [...]hit.Interface{probe.GoAny: hit.GoAny, probe.GoError: hit.GoError, probe.GoOther: hit.GoOther}

// describeGoTypes records where the type descriptors are, as the last piece, and returns the known ones.
func (c *compiler) describeGoTypes() *hit.GoTypes {
	c.add(0, base(&c.types.Start), Step{Code: Value, Imm: uint64(c.types.Start.Offset)})
	// The kernel side runs as many steps as there are, so skipping some would take it past the end.
	c.Steps = append(c.Steps, Step{Code: Stop})
	out := &hit.GoTypes{Size: c.types.Size, Known: map[uint64]hit.GoType{}}
	for _, t := range c.types.Known {
		out.Known[t.Offset] = hit.GoType{Name: t.Name, Value: typeOf(t.Value)}
	}
	return out
}

// followInterface records the name of an interface's dynamic type, and its value if that type is known.
func (c *compiler) followInterface(t *hit.Type, at place, textLimit int) {
	if at(0) == nil || at(wordSize) == nil || c.followed >= maxFollowed {
		return
	}
	followed := c.followed + interfaceCost
	descriptor := descriptorOf(t, at)
	c.add(gotype.HeaderSize, descriptor, Step{Code: Bytes, Size: gotype.HeaderSize})
	name := slices.Concat(descriptor, []Step{{Code: Load, Imm: gotype.NameAt}, {Code: Mask, Imm: 1<<32 - 1}}, c.addStart(1))
	c.add(hit.GoNameSize, name, Step{Code: Bytes, Size: hit.GoNameSize})
	c.followDynamic(t, at, textLimit, func(known *probe.GoType) bool {
		isError := known.Role == probe.GoLeaf || known.Role == probe.GoWrapper
		return isError && t.Interface != hit.GoOther || known.Role == probe.GoScalar && t.Interface == hit.GoAny
	})
	c.followed = followed
}

// descriptorOf returns the steps to the descriptor of an interface's dynamic type. They read nothing for nil.
func descriptorOf(t *hit.Type, at place) []Step {
	steps := append(slices.Clip(at(0)), Step{Code: Above})
	if t.Interface != hit.GoAny {
		steps = append(steps, Step{Code: Load, Imm: hit.GoTableType})
	}
	return steps
}

// addStart returns the steps that add the address of the type descriptors, times 1 or -1.
func (c *compiler) addStart(sign int64) []Step {
	start := &c.types.Start
	return []Step{
		{Code: Index, Size: uint32(start.Register.Offset / wordSize), Imm: uint64(sign)},
		{Code: Add, Imm: uint64(sign * start.Offset)},
	}
}

// followDynamic adds a branch for each wanted type, of which at most one runs.
func (c *compiler) followDynamic(t *hit.Type, at place, textLimit int, wanted func(*probe.GoType) bool) {
	if t.Interface != hit.GoAny {
		c.add(hit.GoTableType+wordSize, at(0), Step{Code: Bytes, Size: hit.GoTableType + wordSize})
	}
	c.emit(slices.Concat(descriptorOf(t, at), c.addStart(-1)))
	var exits []int
	before, most := c.Size, c.Size
	for i := range c.types.Known {
		known := &c.types.Known[i]
		if !wanted(known) || known.Value.Size == 0 {
			continue
		}
		test := len(c.Steps)
		c.Steps, c.Size = append(c.Steps, Step{Code: Unless, Imm: known.Offset}), before
		c.followKnown(known, at(wordSize), textLimit)
		exits, most = append(exits, len(c.Steps)), max(most, c.Size)
		c.Steps = append(c.Steps, Step{Code: Skip})
		c.Steps[test].Size = uint32(len(c.Steps) - test - 1)
	}
	c.Steps, c.Size = append(c.Steps, Step{Code: Skip}), most
	for _, exit := range exits {
		c.Steps[exit].Size = uint32(len(c.Steps) - exit - 1)
	}
}

func (c *compiler) followKnown(known *probe.GoType, data []Step, textLimit int) {
	value := typeOf(known.Value)
	c.add(value.Size, data, Step{Code: Bytes, Size: uint32(value.Size)})
	if c.followed = 0; value.Kind != hit.Struct {
		c.follow(value, behind(data), textLimit)
	}
	for _, f := range value.Fields {
		const longestIP = 16
		at := behind(data).plus(f.Offset)
		switch {
		case f.Type.Kind == hit.GoSlice:
			c.counted(at(0), at(wordSize), 1, longestIP)
		case f.Type.Kind == hit.GoString:
			c.counted(at(0), at(wordSize), 1, textLimit)
		case f.Type.Interface == hit.GoError:
			c.followDynamic(f.Type, at, textLimit, func(inner *probe.GoType) bool { return inner.Role == probe.GoLeaf || inner.Name == known.Wraps })
		case f.Type.Interface == hit.GoOther:
			c.followDynamic(f.Type, at, leastInnerText, func(inner *probe.GoType) bool { return inner.Role == probe.GoAddress })
		}
	}
}
