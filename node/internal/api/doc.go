// Package api serves the public gRPC API, with reflection and the standard
// health service. It turns messages into calls on ingest, the coordinator and
// the catalog, and their errors into status codes, and decides nothing else
// but who may call: every call passes Server.admit, under the rule that ruleFor has for it.
//
// A client can hold up only its own call: one that stops reading keeps a
// message or two in memory and no lock, and cannot keep the server from stopping.
package api
