"""A fleet run: each home goes through the stages, and its outcome is stored at once."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from heatpilot.shared.parameter_names import as_options
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.data.tables.table import listed
from heatpilot.trainer.pipeline.fleet import folder, stages
from heatpilot.trainer.pipeline.fleet.entry import Entry
from heatpilot.trainer.pipeline.fleet.folder import HomeResult
from heatpilot.trainer.pipeline.fleet.houses import (
    Found,
    contents_of,
    fit_house,
    house_of,
    timezone_of,
)
from heatpilot.trainer.pipeline.fleet.settings import FleetJob
from heatpilot.trainer.pipeline.fleet.workers import Workers
from heatpilot.trainer.pipeline.job import Job
from heatpilot.trainer.sim.house_file import require_enough_heat
from heatpilot.trainer.tasks.transfer import Transfer

# A batch's houses are padded to its highest order, so those above this train apart.
_USUAL_ORDER = 12


class _Member(NamedTuple):
    site: str
    fingerprint: str
    found: Found
    home: stages.PreparedJob
    source: int  # its place among the fleet's

    @property
    def kind(self) -> tuple[int, int, bool]:
        """What the homes of one training must have in common."""
        job = self.home.job
        return self.source, len(job.split.validation), len(job.house.dynamics.a) > _USUAL_ORDER


class FleetRun:
    def __init__(self, job: FleetJob, homes: Mapping[str, Entry], out: Path) -> None:
        self._job, self._homes, self._out = job, homes, out
        self._of_job = job.fingerprint()
        self._split_for: Callable[[str | None], Split] = cache(
            partial(load_split, job.weather, job.prices)
        )

    def require_readable_series(self) -> None:
        """Refuses bad weather or prices at once, as they are the fault of no one home."""
        if self._job.weather or self._job.prices:
            for entry in self._homes.values():
                try:
                    timezone = timezone_of(entry, self._job.like)
                except UserError:
                    continue
                self._split_for(timezone)
                return

    def unfinished(self, overwrite: bool) -> list[str]:
        """The homes still to do: new and failed ones, and with `overwrite` changed ones."""
        new, changed = [], []
        for site, entry in self._homes.items():
            record = folder.read_record(self._out / site)
            if not folder.holds_actor(self._out / site):
                new.append(site)
            elif record.get("fingerprint") != entry.fingerprint(self._of_job):
                changed.append(site)
            elif not (self._out / site / folder.LOAD_NAME).exists():
                new.append(site)
        if changed and not overwrite:
            raise UserError(
                f"{self._out}: the actors of {listed(changed, 3)} were made from another house, "
                "weather, prices, source or settings; repeat the first command, choose another "
                "`out=`, or replace them with `overwrite=`"
            )
        return changed + new

    def run(
        self, sites: Sequence[str], workers: Workers, tell: Callable[[str, HomeResult], None]
    ) -> None:
        """The batches follow from `sites` alone, so any workers give the same actors."""
        count = ceil(len(sites) / self._job.homes_at_once)
        batches = [[sites[k] for k in part] for part in np.array_split(range(len(sites)), count)]
        self._workers, self._tell = workers, tell
        asyncio.run(self._run_batches(batches))

    async def _run_batches(self, batches: Sequence[Sequence[str]]) -> None:
        self._logs_in_hand = asyncio.Semaphore(self._workers.cores() + 1)
        running: set[asyncio.Task[None]] = set()
        for batch in batches:
            while len(running) >= self._workers.room(self._job.is_on_gpu):
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                await asyncio.gather(*done)
            running.add(asyncio.create_task(self._run_batch(batch)))
        await asyncio.gather(*running)

    async def _run_batch(self, sites: Sequence[str]) -> None:
        kinds: dict[object, list[_Member]] = {}
        for member in filter(None, await asyncio.gather(*map(self._prepare, sites))):
            kinds.setdefault(member.kind, []).append(member)
        await asyncio.gather(*map(self._train, kinds.values()))

    async def _prepare(self, site: str) -> _Member | None:
        """None for a home that has failed, and for a wet home, which it sees through alone."""
        entry, job, call = self._homes[site], self._job, self._workers.call
        fingerprint = entry.fingerprint(self._of_job)
        try:
            if entry.problem:
                raise UserError(entry.problem)
            if entry.is_log:
                async with self._logs_in_hand:
                    found = await call(fit_house, entry, job.like, contents_of(entry))
            else:
                found = house_of(entry, job.like)
            split = self._split_for(found.house.timezone)
            require_enough_heat(found.house, split, entry.place)
            if found.house.wet:
                own = Job(found.house, split, job.wet_settings, Transfer(job.wet_source))
                outcome = await call(stages.train_and_judge_wet, own)
                self._store(site, fingerprint, _with_origins(outcome, found, split))
                return None
            choices = job.sources if len(job.sources) > 1 else ()
            baselines, source = await call(stages.prepare, found.house, split, choices)
        except Exception as error:
            self._store(site, fingerprint, HomeResult("failed", _reason(error)))
            return None
        own = Job(found.house, split, job.settings, Transfer(job.sources[source]))
        return _Member(site, fingerprint, found, stages.PreparedJob(own, baselines), source)

    async def _train(self, members: Sequence[_Member]) -> None:
        job, homes = self._job, [member.home for member in members]
        try:
            trained = await self._workers.call(stages.train, homes, on_gpu=job.is_on_gpu)
        except Exception as error:
            reason = _reason(error)
        else:
            await asyncio.gather(*map(self._judge, members, trained))
            return
        if half := len(members) // 2:
            # Halving singles out a home that breaks the training, and mends a lack of memory.
            await asyncio.gather(self._train(members[:half]), self._train(members[half:]))
        else:
            self._store(members[0].site, members[0].fingerprint, HomeResult("failed", reason))

    async def _judge(self, member: _Member, trained: stages.Trained) -> None:
        site, fingerprint, found, home, _ = member
        try:
            outcome = await self._workers.call(stages.judge, home, trained)
        except Exception as error:
            outcome = HomeResult("failed", _reason(error))
        self._store(site, fingerprint, _with_origins(outcome, found, home.job.split))

    def _store(self, site: str, fingerprint: str, outcome: HomeResult) -> None:
        folder.write_outcome(self._out / site, self._homes[site], fingerprint, outcome)
        self._tell(site, outcome)


def _with_origins(outcome: HomeResult, found: Found, split: Split) -> HomeResult:
    caveats = tuple(map(as_options, (*found.caveats, *split.assumptions)))
    return outcome._replace(house_text=found.text, caveats=caveats)


def _reason(error: Exception) -> str:
    text = (
        as_options(str(error))
        if isinstance(error, UserError)
        else f"{type(error).__name__}: {error}"
    )
    # A file's name may hold bytes that are not text.
    lines = text.encode(errors="replace").decode().splitlines()
    return "; ".join(filter(None, map(str.strip, lines)))[:2000]
