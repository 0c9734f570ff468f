package awswire

import (
	"bytes"
	"encoding/xml"
	"net/http"

	"github.com/slipway-k8s/slipway/pkg/sandbox/internal/sim"
)

// XMLReply encodes content, by its struct tags, as the body of a REST service's reply.
func XMLReply[T any](root xml.Name, content T) Reply {
	body := bytes.NewBufferString(xml.Header)
	if err := xml.NewEncoder(body).EncodeElement(content, xml.StartElement{Name: root}); err != nil {
		panic(err) // Only a type can be at fault, never a value.
	}
	return Reply{Header: http.Header{"Content-Type": {"application/xml"}}, Body: body.Bytes()}
}

// PageSize is the length of a page that may hold up to limit items.
func PageSize(world *sim.World, limit int) int {
	if size := world.Settings().PageSize; size > 0 {
		return min(size, limit)
	}
	return limit
}
