package web

import (
	"context"
	"net/http"
	"slices"

	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/question"
	"github.com/octrail/octrail/internal/view"
)

const (
	streamPath = "/v1/streams/{stream}"

	mediaJSON   = "application/json"
	mediaEvents = "text/event-stream"
	mediaTile   = "application/vnd.mapbox-vector-tile"
)

// A route is served, checked and described by what it says here.
type route struct {
	method, pattern string // as http.ServeMux takes them, but for an extension after the last wildcard
	name, summary   string
	writes          bool
	params          []question.Param // any other is refused, and so are those that name a file
	body            *content         // nil if the request has none
	replies         []string         // media types

	// handle writes to the call's reply. It returns an error in place of the rest.
	handle func(context.Context, *call) error
}

// content describes the body of a request.
type content struct{ mediaType, what string }

// routes is the whole API.
func routes() []route {
	json := []string{mediaJSON}
	all := []route{
		{method: http.MethodGet, pattern: "/v1/openapi.json", name: "describeAPI", summary: "Describe these routes", replies: json, handle: describeAPI},
		{method: http.MethodGet, pattern: "/v1/status", name: "status", summary: "Describe the nodes and groups, and whether all is well", replies: json, handle: showStatus},
		{method: http.MethodGet, pattern: "/v1/streams", name: "listStreams", summary: "Describe every stream", replies: json, handle: listStreams},
		{method: http.MethodGet, pattern: streamPath, name: "showStream", summary: "Describe a stream: its points, extent, attributes and settings", replies: json, handle: showStream},
		{method: http.MethodGet, pattern: streamPath + "/subdomains", name: "listSubdomains", summary: "Describe how a stream is cut up", replies: json, handle: listSubdomains},
		outlinesRoute(),
		{
			method: http.MethodPost, pattern: streamPath + "/import", name: "import", summary: "Store the points in a file", writes: true, params: importParams(),
			body: &content{"application/octet-stream", "a file in any format that import reads, plain or compressed"}, replies: json, handle: importFile,
		},
	}
	for _, command := range question.Commands() {
		all = append(all, questionRoutes(command, output.MediaTypes(), answer(command))...)
	}
	all = append(all, questionRoutes(question.WatchCommand(), []string{mediaEvents}, watch)...)
	all = append(all, tileRoutes()...)
	for i := range all {
		all[i].params = append(slices.Clip(all[i].params), question.Param{Name: "timeout", Help: "fail if not done after `D`, like 90s or 1h (default no limit)"})
	}
	return all
}

// questionRoutes returns a GET and, for a command that takes regions, a POST of those.
func questionRoutes(command question.Command, replies []string, handle func(context.Context, *call) error) []route {
	get := route{
		method: http.MethodGet, pattern: streamPath + "/" + command.Name, name: command.Name, summary: command.Short,
		params: command.Params, replies: replies, handle: handle,
	}
	if !slices.ContainsFunc(command.Params, func(p question.Param) bool { return p.Name == withinParam }) {
		return []route{get}
	}
	post := get
	post.method, post.name = http.MethodPost, get.name+"Within"
	post.body = &content{output.FormatGeoJSON.MediaType(), "select inside any of these polygons, as --within does; at most 16 MiB"}
	return []route{get, post}
}

func showStatus(ctx context.Context, c *call) error {
	status, err := c.api.client.Status(ctx)
	if err != nil {
		return err
	}
	return c.reply.json(view.OfStatus(status))
}

func listStreams(ctx context.Context, c *call) error {
	streams, err := c.api.client.Streams(ctx)
	if err != nil {
		return err
	}
	return c.reply.json(view.OfStreams(streams))
}

func showStream(ctx context.Context, c *call) error {
	stream, err := c.api.client.Stream(ctx, c.stream)
	if err != nil {
		return err
	}
	return c.reply.json(view.OfStream(stream))
}

func listSubdomains(ctx context.Context, c *call) error {
	subdomains, err := c.api.client.Subdomains(ctx, c.stream)
	if err != nil {
		return err
	}
	return c.reply.json(view.OfSubdomains(subdomains))
}
