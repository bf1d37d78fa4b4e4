package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/question"
)

const tileExtension = ".mvt"

func tileRoutes() []route {
	command := question.Command{
		Name: "tile", Short: "Draw the selected points as a vector tile: points where they are few, counted cells where many",
		Params: append(question.SelectionParams(), question.Param{Name: "stale", Help: "ask any replica, which needs no quorum and may lack recent writes", Switch: true}),
	}
	routes := questionRoutes(command, []string{mediaTile}, drawTile)
	for i := range routes {
		routes[i].pattern = streamPath + "/tiles/{z}/{x}/{y}" + tileExtension
	}
	return routes
}

func drawTile(ctx context.Context, c *call) error {
	at, err := c.tile()
	if err != nil {
		return badRequest(err)
	}
	sel, badSelection := c.values.Selection(c.setting(ctx).Environment)
	stale, badSwitch := c.values.Switch("stale")
	if err := errors.Join(badSelection, badSwitch); err != nil {
		return badRequest(err)
	}
	data, err := c.api.client.Tile(ctx, c.stream, sel, at, client.ReadOptions{Stale: stale})
	if err != nil {
		return err
	}
	if c.reply.header().Set("Content-Type", mediaTile); len(data) == 0 {
		c.reply.status = http.StatusNoContent
	}
	_, err = c.reply.Write(data)
	return err
}

func (c *call) tile() (geo.Tile, error) {
	row, isTile := strings.CutSuffix(c.request.PathValue("y"), tileExtension)
	var numbers [3]int32
	for i, text := range []string{c.request.PathValue("z"), c.request.PathValue("x"), row} {
		n, err := strconv.ParseInt(text, 10, 32)
		if numbers[i] = int32(n); err != nil || !isTile {
			return geo.Tile{}, fmt.Errorf("%.200q does not end in Z/X/Y.mvt, with three whole numbers", c.request.URL.Path)
		}
	}
	return geo.Tile{Zoom: int(numbers[0]), X: numbers[1], Y: numbers[2]}, nil
}
