import click
lazy from rest_framework.authtoken.models import Token

from controlplane.contracts.errors import InputError
lazy from controlplane.config.startup import open_database
lazy from dashboard import accounts


@click.command()
@click.option("--user", "name", help="The account. Default: the first administrator.")
@click.option(
    "--role",
    type=click.Choice(["viewer", "operator", "administrator"], case_sensitive=False),
    help="Make the account, with this role, if it does not exist.",
)
@click.option("--rotate", is_flag=True, help="Revoke the account's token and print a new one.")
@click.option("--link", is_flag=True, help="Print the path of a one-time login link instead.")
def command(name: str | None, role: str | None, rotate: bool, link: bool) -> None:
    """Print an API token, sent as `Authorization: Token ...`.

    \b
    Example:
      curl -H "Authorization: Token $(cloud-orchestrator token)" http://127.0.0.1:18765/api/v1/runs/
      cloud-orchestrator token --user prometheus --role viewer
    """
    open_database()

    if role and not name:
        raise InputError("--role needs --user, the name of the account")
    user = accounts.named(name, role) if name else accounts.first_account()
    if rotate:
        Token.objects.filter(user=user).delete()
    click.echo(accounts.login_path(user) if link else Token.objects.get_or_create(user=user)[0].key)
