package web

import (
	"context"
	"regexp"
	"strings"

	"github.com/octrail/octrail/internal/question"
)

type object = map[string]any

var wildcard = regexp.MustCompile(`\{(\w+)\}`)

// describeAPI makes the OpenAPI description from the routes, so the two cannot differ.
func describeAPI(_ context.Context, c *call) error {
	paths := make(map[string]object)
	for _, r := range routes() {
		if paths[r.pattern] == nil {
			paths[r.pattern] = make(object)
		}
		paths[r.pattern][strings.ToLower(r.method)] = r.describe()
	}
	errorSchema := object{"type": "object", "required": []string{"error"}, "properties": object{"error": object{"type": "string"}}}
	return c.reply.json(object{
		"openapi": "3.0.3",
		"info": object{
			"title": "Octrail", "version": "1",
			"description": "Parameters are the command line's flags, without the dashes, and give the same answers.",
		},
		"paths":    paths,
		"security": []object{{}, {"token": []string{}}},
		"components": object{
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer", "description": "needed if the node is started with --auth"}},
			"responses": object{"error": object{
				"description": "What went wrong. An error in the middle of a long answer breaks the connection instead.",
				"content":     object{mediaJSON: object{"schema": errorSchema}},
			}},
		},
	})
}

func (r route) describe() object {
	parameters, replies := []object{}, make(object)
	for _, match := range wildcard.FindAllStringSubmatch(r.pattern, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, p := range r.urlParams() {
		parameters = append(parameters, describeParam(p))
	}
	for _, mediaType := range r.replies {
		replies[mediaType] = object{}
	}
	operation := object{
		"operationId": r.name, "summary": r.summary, "parameters": parameters,
		"responses": object{"200": object{"description": "The answer.", "content": replies}, "default": object{"$ref": "#/components/responses/error"}},
	}
	if r.body != nil {
		file := object{"schema": object{"type": "string", "format": "binary"}}
		operation["requestBody"] = object{"required": true, "description": r.body.what, "content": object{r.body.mediaType: file}}
	}
	return operation
}

func describeParam(p question.Param) object {
	schema := object{"type": "string"}
	switch {
	case p.Switch:
		schema = object{"type": "boolean"}
	case p.Repeats:
		schema = object{"type": "array", "items": schema}
	}
	return object{"name": p.Name, "in": "query", "description": strings.ReplaceAll(p.Help, "--", ""), "schema": schema}
}
