package digest

// The limits of each table that grows with what a program does. docs/digests.md
// states them.
const (
	maxRows = 1 << 16
	maxText = 16 << 20 // bytes of paths or command lines
)

// room is what a table has used of its limits.
type room struct{ rows, text int }

// take reports whether one more row with so much text fits, and if so counts it.
func (r *room) take(text int) bool {
	if r.rows >= maxRows || r.text+text > maxText {
		return false
	}
	r.rows++
	r.text += text
	return true
}

// recent is a map that forgets a key once maxRows/2 others have been used since,
// at the earliest.
type recent[K comparable, V any] struct{ young, old map[K]V }

func (r *recent[K, V]) get(key K) (v V, ok bool) {
	if v, ok = r.young[key]; ok {
		return v, true
	}
	if v, ok = r.old[key]; ok {
		r.put(key, v)
	}
	return v, ok
}

func (r *recent[K, V]) put(key K, v V) {
	if r.young == nil || len(r.young) >= maxRows/2 {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[key] = v
}

func (r *recent[K, V]) remove(key K) {
	delete(r.young, key)
	delete(r.old, key)
}
