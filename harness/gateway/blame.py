"""Whose fault a failed attempt is. Nothing else in the gateway decides that.

A fault is the provider's until there is evidence that it is the agent's or the user's. The evidence comes
from asking again, from the run's previous request, and from the control request: one line, with the user's
model and settings and nothing of the agent's. A provider's words can shorten the search, but never end it.
"""

import asyncio
import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from harness import clock
from harness.errors import InfrastructureError
from harness.gateway.prices import context_window
from harness.gateway.provider.attempt import Attempt
from harness.gateway.provider.prompt_sizes import characters_of
from harness.gateway.provider.upstream import Upstream
from harness.gateway.provider_error import NoConnection, ProviderError, Silence, Unhelpful, is_overflow
from harness.gateway.request import Request, control_request, padded
from harness.models import Model

REFUSALS_AS_EVIDENCE = 5  # alike and in a row, with control requests answered in between
_OVERFLOWS_AS_EVIDENCE = 3
_CONTROLS_AS_EVIDENCE = 3
_MAX_PAID_FAILURES = 8  # of one call, before its run is parked
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 20.0
THROTTLE_S = 90.0  # Some word a limit per minute as others do an empty account. Only time tells them apart.
_FEWEST_CHARACTERS_PER_TOKEN = 3  # in ordinary text
_SMALLEST_WINDOW = 500
_REPLAY_HOLDS_S = 30.0
_PARKINGS_PER_OUTAGE = 30
# A provider that has never answered is more likely set up wrongly than down.
_FIRST_CONTACT_S, _FIRST_CRASHES_S = 5.0, 45.0


@dataclass
class Failures:
    """Those of one call so far."""

    latest: ProviderError | None = None
    count: int = 0
    alike: int = 0  # the latest, and those like it just before
    paid: int = 0
    waited_s: float = 0.0  # between attempts: the time that a model took is not patience
    previous_was_answered: bool | None = None  # the run's previous request, when it was sent again

    def add(self, error: ProviderError, *, paid: bool) -> None:
        same = self.latest is not None and self.latest.status == error.status
        self.latest, self.alike = error, self.alike + 1 if same else 1
        self.count += 1
        self.paid += paid


class Blame:
    """One run's view of its provider."""

    def __init__(self, model: Model, upstream: Upstream, on_spend: Callable[[Attempt], None]) -> None:
        """`on_spend` hears of each request that is sent for evidence and may cost more than a line."""
        self.has_worked = False  # with this run's settings
        self._model, self._upstream, self._on_spend = model, upstream, on_spend
        self._patience_s = model.provider.patience_s
        self._control: Request | None = None
        self._last_answered: Request | None = None
        self._replayed_at = -math.inf  # when that was last answered again
        self._parked_s = 0.0  # since the run's last reply
        self._was_parked_on_a_crash = False
        self._short_of_credit_since = math.inf

    @property
    def has_had_a_good_reply(self) -> bool:
        return self._last_answered is not None

    def note_request(self, request: Request) -> None:
        """Control requests keep to the format that has worked, so that trying another proves nothing."""
        if self._last_answered is None:
            self._control = control_request(request.wire, self._model, tools=bool(request.tools))

    def note_reply(self, attempt: Attempt) -> None:
        self.note_request(attempt.request)
        self.has_worked, self._parked_s, self._short_of_credit_since = True, 0.0, math.inf
        if attempt.error is None:
            self._last_answered, self._replayed_at = attempt.request, -math.inf
            self._was_parked_on_a_crash = False

    async def is_agents(self, request: Request, failures: Failures) -> bool:
        """False: ask again. Raises InfrastructureError if the run must be parked, or cannot go on."""
        error = failures.latest
        assert error
        if (size := error.beyond_quota) and size <= (
            await asyncio.to_thread(context_window, self._model) or 0
        ):
            advice = "Raise it, or set context_window= below it"
            raise self._lasting(f"the account's rate limit is below the model's window ({error}). {advice}")
        if error.may_pass:
            await self._rule_out_lasting(error, failures)
            return await self._crashes_the_provider(error, failures)
        needed = _OVERFLOWS_AS_EVIDENCE if error.overflow else REFUSALS_AS_EVIDENCE
        if failures.alike in (1, needed - 1) and await self._ask_control():
            failures.alike = 0
            return False
        if error.status == 402:  # There is credit for one line, but not for this.
            if failures.waited_s >= THROTTLE_S:
                raise self._lasting(f"the account is out of credit ({error})")
            return False
        if failures.alike == needed - 1 and not (error.overflow or await self._answers_previous()):
            failures.alike = 0
        if failures.alike < needed:
            return False
        if not self.has_worked and self._model.temperature is not None and "temperature" in str(error):
            raise self._lasting(f"this agent's requests cannot take a temperature ({error})")
        error.overflow = error.overflow or await self._is_for_its_size(request, error)
        return True

    def doubt_about(self, error: ProviderError) -> str | None:
        """For a fault that the agent is given. With no earlier request to try, it may have been a burst.

        A filter's verdict, and an overflow in known words, are about the request and need no more evidence.
        """
        is_filtered = isinstance(error, Unhelpful) and not error.empty
        if self.has_had_a_good_reply or is_filtered or is_overflow(error.status, error.text):
            return None
        return f"its last request failed, with no earlier one to check the provider by ({error})"

    async def check_for_truncation(self, characters: int, tokens: int) -> None:
        """For a reply whose count of `tokens` is too low. Some servers drop what does not fit, in silence.

        Raises an overflow if the agent went beyond the window that it was told, or else InfrastructureError.
        """
        upstream, size = self._upstream, max(2 * tokens, characters // _FEWEST_CHARACTERS_PER_TOKEN)
        if upstream.cuts_at is None and size > upstream.reads_tokens and await self._counts_tokens(tokens):
            size += size // 4
            counted = await self._count_padded("the", size)
            if counted and counted < 0.8 * size:
                upstream.cuts_at = counted
            elif counted is not None:
                upstream.reads_tokens = size
        if upstream.cuts_at is None or size <= upstream.cuts_at:
            return
        words = f"the server truncates prompts in silence, to about {upstream.cuts_at:,} tokens"
        if (window := self._model.context_window) and upstream.cuts_at >= 0.9 * window:
            raise ProviderError(400, f"prompt is too long: {words}")
        raise self._lasting(
            f"{words}, so the model does not see its whole conversation. Raise the server's context length "
            "(for Ollama, OLLAMA_CONTEXT_LENGTH), and set context_window= to it"
        )

    def of_translation(self, refusal: Exception, target: str) -> InfrastructureError | None:
        """Until the model has answered, nothing shows that this agent can be translated for it at all."""
        if self.has_worked:
            return None
        return self._lasting(f"this agent's requests do not translate to {target} ({refusal})")

    def of_waste(self, discarded_usd: float) -> InfrastructureError:
        """The cost cap holds, but a run that the provider's faults drove into it has not earned a score."""
        return self._lasting(
            f"with ${discarded_usd:.2f} paid for broken or empty replies, the run has reached its cost cap. "
            "Resume the sweep to let it spend the rest of its own budget"
        )

    def pause_s(self, failures: Failures) -> float:
        """Before the next attempt. Raises InfrastructureError if that is too long to keep a container for."""
        error, pause_s = failures.latest, 0.0
        if error:
            pause_s = error.retry_after_s or self._backoff_s(failures)
            if error.retry_after_s or error.status == 429:
                self._upstream.pause(pause_s, error)
        pause_s = max(pause_s, self._upstream.pause_s)
        # A refusal is settled within a few attempts, however little patience there is.
        is_settling = (
            error and not (error.may_pass or error.status == 402) and failures.alike == failures.count
        )
        waited_s = 0.0 if is_settling else failures.waited_s
        is_spent = waited_s + pause_s > self._within(self._patience_s, error)
        if is_spent or isinstance(error, Silence) or failures.paid >= _MAX_PAID_FAILURES:
            self._was_parked_on_a_crash |= bool(error and error.status == 500)
            raise self.outage(error or self._upstream.pause_reason)
        return pause_s

    def outage(self, error: ProviderError) -> InfrastructureError:
        """The agent is owed a reply that it cannot be given now."""
        return InfrastructureError(f"{self._model.id}: the provider stayed unavailable ({error})")

    async def wait_for_provider(self) -> None:
        if self._control is None:
            return
        upstream, error, began = self._upstream, None, clock.now() - self._parked_s
        patience_s = self._model.provider.outage_patience_s or _PARKINGS_PER_OUTAGE * self._patience_s
        while clock.now() + upstream.pause_s - began <= patience_s:
            if upstream.failure:
                raise upstream.failure
            self._watch_credit(error := await upstream.look_again(self._control))
            if error is None or not (error.may_pass or await self._ask_control()):
                # A provider that answers one line and nothing more uses patience up too.
                self._parked_s = clock.now() - began + self._patience_s
                return
            patience_s = self._within(patience_s, error)
            began = min(began, upstream.down_since or began)  # Other runs' waiting counts.
        why = error or (upstream.pause_reason if upstream.pause_s else "it answers only one line")
        raise self._lasting(
            f"the provider stayed unavailable, and {patience_s:g} s is the longest that a run waits ({why}). "
            f"Resume the sweep when it is back, or raise {self._settings}.outage_patience_s"
        )

    @property
    def _has_never_answered(self) -> bool:
        return not (self.has_worked or self._upstream.has_answered)

    def _within(self, patience_s: float, error: ProviderError | None) -> float:
        is_doubtful = error and error.status in (500, 502) and self._has_never_answered
        return min(patience_s, _FIRST_CRASHES_S) if is_doubtful else patience_s

    def _backoff_s(self, failures: Failures) -> float:
        assert failures.latest
        tries = failures.count if failures.latest.may_pass or not failures.alike else failures.alike
        longest_s = min(_LONGEST_PAUSE_S, self._patience_s / 12)
        return min(_FIRST_PAUSE_S * 2.0 ** min(tries - 1, 20), longest_s) * random.uniform(1, 1.25)

    async def _ask_control(self) -> ProviderError | None:
        """Returns a fault that may pass. Raises InfrastructureError if the user has to act."""
        assert self._control
        error = await self._upstream.control(self._control)
        for _ in range(_CONTROLS_AS_EVIDENCE - 1):
            if error and not error.may_pass:
                error = await self._upstream.look_again(self._control)
        if error is None or error.may_pass or isinstance(error, Unhelpful):
            return error
        if error.out_of_credit:
            raise self._close_account(f"the account is out of credit ({error})")
        if error.bad_key or (error.status == 403 and not self._upstream.has_answered):
            source = self._model.provider.api_key_env or f"the credentials of {self._settings}"
            raise self._close_account(f"the provider refused the key ({error}). Check {source}")
        if self.has_worked:  # The name and the settings are known to be good.
            return error
        raise self._lasting(
            f"the provider refuses even a one-line request ({error}). "
            f"Check the model's name, its settings and {self._settings}.base_url"
        )

    async def _rule_out_lasting(self, error: ProviderError, failures: Failures) -> None:
        """Two faults look as if they may pass, and do not."""
        assert self._control
        if error.out_of_credit and (failures.alike == 1 or failures.waited_s >= THROTTLE_S):
            self._watch_credit(await self._upstream.control(self._control))
        has_lasted = failures.waited_s >= min(self._patience_s / 2, _FIRST_CONTACT_S)
        if isinstance(error, NoConnection) and self._has_never_answered and has_lasted:
            control = await self._upstream.control(self._control)
            if isinstance(control, NoConnection):
                raise self._lasting(f"no model answers ({error}). Check {self._settings}.base_url")

    def _watch_credit(self, control: ProviderError | None) -> None:
        if not (control and control.out_of_credit) or control.retry_after_s:
            self._short_of_credit_since = math.inf
            return
        self._short_of_credit_since = min(self._short_of_credit_since, clock.now())
        if clock.now() - self._short_of_credit_since >= THROTTLE_S:
            raise self._close_account(f"the account is out of credit ({control})")

    async def _crashes_the_provider(self, error: ProviderError, failures: Failures) -> bool:
        """Some servers answer 500 to a conversation that they cannot parse.

        A provider in trouble often still answers one line, so this takes more than a control request: the
        fault has outlasted a parking, and the run's own previous request is answered again while it lasts.
        """
        has_lasted = self._was_parked_on_a_crash and failures.waited_s >= self._patience_s / 2
        if not (error.status == 500 and has_lasted and failures.alike == failures.count):
            return False
        if failures.previous_was_answered is None and self._last_answered:
            failures.previous_was_answered = await self._answers_previous()
            return False  # The provider may have just come back.
        return bool(failures.previous_was_answered)

    async def _answers_previous(self) -> bool:
        """True too if there is no previous request to try."""
        if self._last_answered and clock.now() - self._replayed_at > _REPLAY_HOLDS_S:
            if (await self._try(self._last_answered)).error:
                return False
            self._replayed_at = clock.now()
        return True

    async def _try(self, request: Request) -> Attempt:
        attempt = await self._upstream.send_briefly(request, is_long=True)
        if request is not self._control:
            self._on_spend(attempt)
        return attempt

    async def _is_for_its_size(self, request: Request, error: ProviderError) -> bool:
        """An agent compacts only if it hears of an overflow, and each provider has its own words for one."""
        assert self._control
        if error.status not in (400, 422) or error.sounds_like_overflow:
            return error.status in (400, 422)
        characters = sum(map(characters_of, request.history)) + len(str(request.tools))
        size = characters // _FEWEST_CHARACTERS_PER_TOKEN
        if not self.has_worked or size <= max(self._upstream.reads_tokens, _SMALLEST_WINDOW):
            return False
        size += size // 4
        probe = await self._try(padded(self._control, "the", size))
        if probe.error is None:
            self._upstream.reads_tokens = size
        return probe.error is not None and probe.error.status == error.status

    async def _counts_tokens(self, window: int) -> bool:
        if self._upstream.counts_tokens is None and (least := await self._count_padded("", 0)) is not None:
            size = min(window // 4, 2000)
            counted = await self._count_padded("and", size) if 0 < least < window else 0
            if counted is not None:
                self._upstream.counts_tokens = size / 2 <= counted - least <= 2 * size
        return bool(self._upstream.counts_tokens)

    async def _count_padded(self, word: str, size: int) -> int | None:
        """0: the provider refused it or gave no count. None: a fault leaves that open."""
        assert self._control
        request = padded(self._control, word, size) if size else self._control
        attempt = await self._try(request)
        if tokens := attempt.reply.tokens():
            return tokens.prompt
        return None if attempt.error and attempt.error.may_pass else 0

    @property
    def _settings(self) -> str:
        return f"providers.{self._model.provider_name}"

    def _lasting(self, message: str) -> InfrastructureError:
        return InfrastructureError(f"{self._model.id}: {message}", retry=False)

    def _close_account(self, message: str) -> InfrastructureError:
        failure = self._lasting(message)
        self._upstream.fail(failure)
        return failure
