package event

import (
	"reflect"
	"testing"
)

// Caches rely on Equal, so it must look at every field, also at one that is added later.
func TestEqualSeesEveryField(t *testing.T) {
	sample := func() *Snapshot { return &Snapshot{Regions: []Region{{}}, FDs: []FD{{Kind: Socket}}} }
	changed := sample()
	if !changed.Equal(sample()) {
		t.Fatal("a snapshot differs from its copy")
	}
	var change func(name string, v reflect.Value)
	change = func(name string, v reflect.Value) {
		if v.Kind() == reflect.Struct {
			for i := range v.NumField() {
				change(name+"."+v.Type().Field(i).Name, v.Field(i))
			}
			return
		}
		old := reflect.ValueOf(v.Interface())
		switch {
		case v.Kind() == reflect.Bool:
			v.SetBool(true)
		case v.Kind() == reflect.Slice:
			v.SetBytes([]byte{1})
		case v.Kind() == reflect.Array:
			v.Index(0).SetUint(1)
		case v.CanInt():
			v.SetInt(1)
		default:
			v.SetUint(1)
		}
		if changed.Equal(sample()) {
			t.Errorf("Equal ignores %s", name)
		}
		v.Set(old)
	}
	change("Region", reflect.ValueOf(&changed.Regions[0]).Elem())
	change("FD", reflect.ValueOf(&changed.FDs[0]).Elem())
}
