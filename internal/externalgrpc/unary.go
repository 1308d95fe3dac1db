package externalgrpc

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/lotse-k8s/lotse/model"
)

// Unary gRPC is one framed message each way over HTTP/2, and a status in the trailers.
// net/http serves that, which spares the binary a second HTTP/2 stack.
const (
	contentType = "application/grpc"
	// A frame starts with a byte that tells of compression, and four for the length.
	frameHeader = 5
	maxRequest  = 4 << 20
)

// The gRPC status codes in use.
const (
	codeOK                 = 0
	codeInvalidArgument    = 3
	codeNotFound           = 5
	codeFailedPrecondition = 9
	codeUnimplemented      = 12
	codeUnavailable        = 14
)

var (
	errMalformed     = errors.New("malformed request")
	errUnimplemented = errors.New("not implemented")
)

// call answers one encoded request.
type call func(ctx context.Context, request []byte) (proto.Message, error)

// unary makes a call of a function that takes and returns messages.
func unary[T any, Request interface {
	*T
	proto.Message
}, Response proto.Message](answer func(context.Context, Request) (Response, error)) call {
	return func(ctx context.Context, encoded []byte) (proto.Message, error) {
		request := Request(new(T))
		if err := proto.Unmarshal(encoded, request); err != nil {
			return nil, fmt.Errorf("%w: %w", errMalformed, err)
		}
		return answer(ctx, request)
	}
}

// calls is a gRPC service: its calls by path.
type calls map[string]call

func (c calls) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost || !strings.HasPrefix(r.Header.Get("Content-Type"), contentType) {
		http.Error(w, "this port speaks only gRPC", http.StatusUnsupportedMediaType)
		return
	}
	response, err := c.answer(r)
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Trailer", "Grpc-Status, Grpc-Message")
	w.WriteHeader(http.StatusOK)
	if err != nil {
		w.Header().Set("Grpc-Message", url.PathEscape(err.Error()))
	} else {
		// A client that has gone needs no answer.
		_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(response))), response...))
	}
	w.Header().Set("Grpc-Status", strconv.Itoa(codeOf(err)))
}

func (c calls) answer(r *http.Request) ([]byte, error) {
	frame, err := io.ReadAll(io.LimitReader(r.Body, frameHeader+maxRequest))
	if err != nil {
		return nil, err
	}
	if len(frame) < frameHeader || frame[0] != 0 || int(binary.BigEndian.Uint32(frame[1:])) != len(frame)-frameHeader {
		return nil, fmt.Errorf("%w: send one uncompressed message of up to 4 MiB", errMalformed)
	}
	call, ok := c[r.URL.Path]
	if !ok {
		return nil, errUnimplemented
	}
	response, err := call(r.Context(), frame[frameHeader:])
	if err != nil {
		return nil, err
	}
	return proto.Marshal(response)
}

func codeOf(err error) int {
	switch {
	case err == nil:
		return codeOK
	case errors.Is(err, errMalformed):
		return codeInvalidArgument
	case errors.Is(err, errUnimplemented):
		return codeUnimplemented
	case errors.Is(err, model.ErrNotFound):
		return codeNotFound
	case errors.Is(err, model.ErrRefused):
		return codeFailedPrecondition
	}
	return codeUnavailable
}
