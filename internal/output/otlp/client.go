package otlp

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	collogs "go.opentelemetry.io/proto/slim/otlp/collector/logs/v1"
	colmetrics "go.opentelemetry.io/proto/slim/otlp/collector/metrics/v1"
	coltrace "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const (
	protobufType = "application/x-protobuf"
	// maxResponse bounds what is read of a response, and maxMessage what is quoted of it.
	maxResponse, maxMessage = 64 << 10, 200
)

// client posts the requests of one signal.
type client struct {
	endpoint
	signal signal
	http   http.Client
}

func newClient(e endpoint, kind signal) *client {
	return &client{endpoint: e, signal: kind, http: http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: e.tls, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute},
		Timeout:   e.timeout,
		// A redirect would take the trace and the headers to a place that the user has not named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// outcome is what came of one attempt. The zero value is a full success.
type outcome struct {
	// problem says why not all was accepted.
	problem string
	// failed says that nothing was accepted. Otherwise all was, but for so many rejected items.
	failed   bool
	rejected uint64
	// retry says that the request may be sent again, and after how long if the receiver has said so.
	retry bool
	after time.Duration
}

// compress prepares a body for post.
func (c *client) compress(body []byte) []byte {
	if !c.gzip {
		return body
	}
	// The level is valid, and a buffer takes every write.
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write(body)
	_ = w.Close()
	return packed.Bytes()
}

func (c *client) post(ctx context.Context, body []byte) outcome {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return unreachable(err)
	}
	request.Header = c.header.Clone()
	request.Host = cmp.Or(c.header.Get("Host"), request.Host)
	if request.Header.Set("Content-Type", protobufType); c.gzip {
		request.Header.Set("Content-Encoding", "gzip")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return unreachable(err)
	}
	defer response.Body.Close()
	// The status decides. A body that is cut must not make an accepted request go out twice.
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxResponse))
	isProtobuf := strings.HasPrefix(response.Header.Get("Content-Type"), protobufType)
	switch code := response.StatusCode; {
	case code/100 != 2:
		o := outcome{failed: true, problem: fmt.Sprintf("HTTP status %d %s", code, http.StatusText(code))}
		if message := statusMessage(answer); isProtobuf && message != "" {
			o.problem += fmt.Sprintf(": %.*s", maxMessage, message)
		}
		switch code {
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			o.retry, o.after = true, retryAfter(response.Header.Get("Retry-After"))
		}
		return o
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return outcome{failed: true, problem: "the answer is a web page, so this is no OTLP receiver"}
	case !isProtobuf:
		return outcome{}
	}
	return c.partialSuccess(answer)
}

// unreachable judges a request that has no response. Trying again mends all but a mismatch of TLS.
func unreachable(err error) outcome {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	o := outcome{failed: true, problem: err.Error()}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case untrusted:
		o.problem += "; OTEL_EXPORTER_OTLP_CERTIFICATE names the authority to trust"
	case errors.Is(err, http.ErrSchemeMismatch), op != nil && op.Op == "remote error":
	case strings.Contains(o.problem, "malformed HTTP"):
		o.problem = "the answer is not HTTP/1.1: OTLP/HTTP is usually on port 4318, and gRPC on 4317"
	default:
		o.retry = true
	}
	return o
}

// retryAfter reads seconds or a date, and returns 0 for anything else.
func retryAfter(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(text); err == nil {
		return max(0, time.Until(date))
	}
	return 0
}

// statusMessage returns the message of a google.rpc.Status, or "".
func statusMessage(b []byte) string {
	const messageField = 2
	for len(b) > 0 {
		number, kind, n := protowire.ConsumeField(b)
		if n < 0 {
			break
		}
		if number == messageField && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(b)
			text, _ := protowire.ConsumeString(b[tag:])
			return text
		}
		b = b[n:]
	}
	return ""
}

// partialSuccess reads the answer to a request that was accepted. What it rejects must not be sent again.
func (c *client) partialSuccess(answer []byte) (o outcome) {
	var rejected int64
	var message string
	switch c.signal {
	case logSignal:
		if r := new(collogs.ExportLogsServiceResponse); proto.Unmarshal(answer, r) == nil {
			rejected, message = r.GetPartialSuccess().GetRejectedLogRecords(), r.GetPartialSuccess().GetErrorMessage()
		}
	case metricSignal:
		if r := new(colmetrics.ExportMetricsServiceResponse); proto.Unmarshal(answer, r) == nil {
			rejected, message = r.GetPartialSuccess().GetRejectedDataPoints(), r.GetPartialSuccess().GetErrorMessage()
		}
	default:
		if r := new(coltrace.ExportTraceServiceResponse); proto.Unmarshal(answer, r) == nil {
			rejected, message = r.GetPartialSuccess().GetRejectedSpans(), r.GetPartialSuccess().GetErrorMessage()
		}
	}
	if o.rejected = uint64(max(rejected, 0)); o.rejected > 0 {
		o.problem = fmt.Sprintf("the receiver has rejected some: %.*s", maxMessage, cmp.Or(message, "it gives no reason"))
	} else if message != "" {
		o.problem = fmt.Sprintf("the receiver warns: %.*s", maxMessage, message)
	}
	return o
}
