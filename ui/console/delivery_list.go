package console

import "holdfast/internal/api"

type deliveryList struct {
	api.Page[api.Delivery]
	Form   filterForm
	Cursor string
}

func (c *Console) deliveryList(v *visit) error {
	status, err := c.Ops.Status(v)
	if err != nil {
		return err
	}
	list := deliveryList{Form: filterForm{Filter: v.filter(), Path: "/deliveries", States: api.DeliveryStates(), Status: status}, Cursor: v.arg("cursor")}
	list.Page, err = c.Ops.Deliveries(v, api.List{Filter: list.Form.Filter, Paging: api.Paging{Cursor: list.Cursor}})
	if list.Form.Problem, err = correctable(v, err); err != nil {
		return err
	}
	f := frame{Title: "Deliveries", Section: "requests", Status: status, Here: filtered("/deliveries", list.Form.Filter, "cursor", list.Cursor)}
	if list.Form.State == api.Dead {
		f.Title, f.Section = "Dead letters", "dead"
	}
	return show(c, v, "deliveries", f, list)
}

func (c *Console) deadLetters(v *visit) error {
	dead, err := c.Ops.DeadLetters(v, "")
	if err != nil {
		return err
	}
	return show(c, v, "dead", frame{Title: "Dead letters", Section: "dead", Live: true}, dead)
}
