package object

import (
	"bytes"
	"debug/elf"

	"sysreel/internal/binary/cursor"
)

// Exports returns the addresses of the dynamic symbols whose names have a prefix.
func (o *Object) Exports(prefix string) map[string]uint64 {
	const maxFound, maxName = 1024, 256
	t, found := o.file.symtab(elf.SHT_DYNSYM), map[string]uint64{}
	for _, s := range t.symbols {
		text := t.names[min(uint64(s.name), uint64(len(t.names))):]
		if bytes.HasPrefix(text, []byte(prefix)) && len(found) < maxFound {
			found[string(cursor.StringAt(text[:min(len(text), maxName)], 0))] = s.addr
		}
	}
	return found
}
