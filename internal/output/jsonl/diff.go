package jsonl

import (
	"fmt"
	"io"

	"sysreel/internal/analysis/diff"
	"sysreel/internal/analysis/profile"
)

// WriteDifferences writes an object for each difference and each growth, and one that closes them.
func WriteDifferences(w io.Writer, r *diff.Result) error {
	var b []byte
	for i := range r.Differences {
		d := &r.Differences[i]
		b = appendWord(append(b, `{"type":"difference","kind":`...), string(d.Kind))
		b = appendUnlessEmpty(appendUnlessEmpty(b, `,"program":`, d.Program), `,"subject":`, d.Subject)
		b = appendString(append(appendString(append(b, `,"a":`...), d.In[0]), `,"b":`...), d.In[1])
		if len(d.Others) > 0 {
			b = appendStrings(b, `,"others":[`, d.Others)
		}
		b = fmt.Appendf(appendUnlessEmpty(b, `,"why":`, d.Why), `,"uncertain":%t}`+"\n", d.Uncertain)
	}
	for _, g := range r.Grown {
		b = appendString(append(b, `{"type":"growth","program":`...), g.Program)
		b = appendUnlessEmpty(appendUnlessEmpty(b, `,"call":`, g.Call), `,"object":`, g.Object)
		b = fmt.Appendf(b, `,"a_ns":%d,"b_ns":%d}`+"\n", g.Time[0], g.Time[1])
	}
	b = fmt.Appendf(b, `{"type":"diff","differences":%d,"a_ns":%d,"b_ns":%d`, len(r.Differences), r.Duration[0], r.Duration[1])
	b = appendStrings(appendStrings(b, `,"limits":[`, r.Limits), `,"taken_as_equal":[`, r.TakenAsEqual())
	_, err := w.Write(append(b, "}\n"...))
	return err
}

// WriteChanges writes an object for each function of two profiles, and one that closes them.
func WriteChanges(w io.Writer, c *profile.Comparison) error {
	var b []byte
	for _, f := range c.Changes() {
		b = appendString(append(appendString(append(b, `{"type":"function","name":`...), f.Name()), `,"object":`...), f.ObjectName())
		b = fmt.Appendf(b, `,"own_a":%d,"own_b":%d,"total_a":%d,"total_b":%d}`+"\n", f.Own[0], f.Own[1], f.Total[0], f.Total[1])
	}
	e := c.Events[0]
	b = appendString(append(b, `{"type":"profile_diff","event":`...), e.Name)
	b = fmt.Appendf(b, `,"nanoseconds":%t,"total_a":%d,"total_b":%d`, e.Nanoseconds, c.Baseline.Weight, e.Total.Weight)
	_, err := w.Write(append(appendStrings(b, `,"limits":[`, c.Notes), "}\n"...))
	return err
}
