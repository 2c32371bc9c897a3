package digest

// cache is a map that keeps at least the maxRows/2 keys that were used last, and
// at most maxRows.
type cache[K comparable, V any] struct {
	young, old map[K]V
	// forget, if it is not nil, receives each value that is dropped or replaced.
	forget func(V)
}

func (c *cache[K, V]) get(key K) (v V, ok bool) {
	if v, ok = c.young[key]; ok {
		return v, true
	}
	if v, ok = c.take(key); ok {
		c.put(key, v)
	}
	return v, ok
}

func (c *cache[K, V]) put(key K, v V) {
	c.drop(key)
	if c.young == nil || len(c.young) >= maxRows/2 {
		c.age()
	}
	c.young[key] = v
}

// take removes a key, and leaves its value to the caller.
func (c *cache[K, V]) take(key K) (v V, ok bool) {
	if v, ok = c.young[key]; ok {
		delete(c.young, key)
	} else if v, ok = c.old[key]; ok {
		delete(c.old, key)
	}
	return v, ok
}

func (c *cache[K, V]) drop(key K) {
	if v, ok := c.take(key); ok && c.forget != nil {
		c.forget(v)
	}
}

func (c *cache[K, V]) dropAll() {
	c.age()
	c.age()
}

func (c *cache[K, V]) age() {
	dropped := c.old
	if c.young, c.old = map[K]V{}, c.young; c.forget != nil {
		for _, v := range dropped {
			c.forget(v)
		}
	}
}
