// Command simulation drives the scheduler and the catalog's state machine with the
// loads of clusters too large to run, and prints what they do as Markdown.
//
// Plans, catalog entries and the time that they take are real. Nodes, points and the
// clock are not, and the loops that call the planners are modelled on those of packages
// catalog, ingest and mover. It has no Raft, network or disk, so it can show that
// something will not work, and never that it will. docs/scale.md has the model.
package main
