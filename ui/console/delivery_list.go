package console

import "holdfast/internal/wire"

type deliveryList struct {
	wire.Page[wire.Delivery]
	Form   filterForm
	Cursor string
}

func (c *Console) deliveryList(v *visit) error {
	status, err := c.Ops.Status(v)
	if err != nil {
		return err
	}
	form := filterForm{Filter: v.filter(), Path: "/deliveries", States: wire.DeliveryStates(), Status: status}
	list := deliveryList{Form: form, Cursor: v.arg("cursor")}
	list.Page, err = c.Ops.Deliveries(v, wire.List{Filter: list.Form.Filter, Paging: wire.Paging{Cursor: list.Cursor}})
	if list.Form.Problem, err = correctable(v, err); err != nil {
		return err
	}
	f := deliveryFrame(list.Form.Filter)
	f.Status, f.Live = status, list.Form.Problem == ""
	f.Here = filtered("/deliveries", list.Form.Filter, "cursor", list.Cursor)
	return show(c, v, "deliveries", f, list)
}

func deliveryFrame(f wire.Filter) frame {
	if f.State == wire.Dead {
		return frame{Title: "Dead letters", Section: "dead"}
	}
	return frame{Title: "Deliveries", Section: "requests"}
}

// deliveryRows answers the script with the rows that it watches.
func (c *Console) deliveryRows(v *visit) error {
	rows, err := c.Ops.DeliveryRows(v, v.watched())
	if err != nil {
		return err
	}
	return show(c, v, "watch", deliveryFrame(v.filter()), rows)
}

func (c *Console) deadLetters(v *visit) error {
	dead, err := c.Ops.DeadLetters(v, "")
	if err != nil {
		return err
	}
	return show(c, v, "dead", frame{Title: "Dead letters", Section: "dead", Live: true}, dead)
}
