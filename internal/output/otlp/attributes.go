package otlp

import (
	"cmp"
	"slices"
	"strings"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	resource "go.opentelemetry.io/proto/slim/otlp/resource/v1"

	"sysreel/internal/event"
)

// attributes are built by methods that return the longer list.
type attributes []*common.KeyValue

// validText replaces what protobuf does not allow in a string.
func validText(text string) string { return strings.ToValidUTF8(text, "\ufffd") }

func textValue(text string) *common.AnyValue {
	return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: validText(text)}}
}

// text leaves out a value that is empty.
func (a attributes) text(key, value string) attributes {
	if value == "" {
		return a
	}
	return append(a, &common.KeyValue{Key: validText(key), Value: textValue(value)})
}

func (a attributes) number(key string, value int64) attributes {
	return append(a, &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_IntValue{IntValue: value}}})
}

// flag leaves out a value that is false.
func (a attributes) flag(key string, value bool) attributes {
	if !value {
		return a
	}
	return append(a, &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_BoolValue{BoolValue: true}}})
}

func (a attributes) thread(t *event.Task) attributes {
	return a.number("process.pid", int64(t.PID)).number("thread.id", int64(t.TID)).text("thread.name", string(t.Name()))
}

func scope() *common.InstrumentationScope { return &common.InstrumentationScope{Name: "sysreel"} }

// resourceOf describes a container, or the machine if w is nil.
func (s *sink) resourceOf(w *event.Workload) *resource.Resource {
	if w == nil {
		w = &event.Workload{}
	}
	host := cmp.Or(w.Host, s.header.Host)
	a := attributes{}.text("service.name", cmp.Or(w.Container, "sysreel")).text("host.name", host).text("os.type", "linux").
		text("telemetry.sdk.name", "sysreel").text("container.id", w.ContainerID)
	if w.Pod == "" {
		a = a.text("container.name", w.Container)
	} else {
		a = a.text("service.namespace", w.Namespace).
			text("k8s.namespace.name", w.Namespace).text("k8s.pod.name", w.Pod).text("k8s.container.name", w.Container)
	}
	for _, p := range s.options.resource {
		a = slices.DeleteFunc(a, func(kv *common.KeyValue) bool { return kv.Key == p.key }).text(p.key, p.value)
	}
	return &resource.Resource{Attributes: a}
}
