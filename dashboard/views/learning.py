from dashboard.views.page import view


@view("learning", needs_run=False)
def learning(address, run):
    return {}
