package text

// Fields is a value.Writer that formats each argument by itself, for a format that has a
// place of its own for their names.
type Fields struct {
	writer
	fields []field
}

type field struct {
	name  string
	start int // in B
}

// Reset forgets the arguments so far.
func (f *Fields) Reset() {
	f.start(f.B[:0])
	f.fields = f.fields[:0]
}

// Field implements value.Writer.
func (f *Fields) Field(name string) {
	if f.depth > 0 {
		f.writer.Field(name)
		return
	}
	f.fields = append(f.fields, field{name, len(f.B)})
	f.Start(f.B)
}

// Label implements value.Writer.
func (f *Fields) Label(name string) { f.Field(name) }

// Len returns the number of arguments.
func (f *Fields) Len() int { return len(f.fields) }

// At returns an argument, which is valid until Reset.
func (f *Fields) At(i int) (name string, text []byte) {
	end := len(f.B)
	if i+1 < len(f.fields) {
		end = f.fields[i+1].start
	}
	return f.fields[i].name, f.B[f.fields[i].start:end]
}
