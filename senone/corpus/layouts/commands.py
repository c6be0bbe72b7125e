"""The usual commands of a `wav.scp`, understood and never run."""

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from senone.corpus.layouts.reader import parse_seconds
from senone.corpus.records import Seconds


@dataclass(frozen=True)
class Conversion:
    """What a command does to a file, apart from changing its encoding."""

    file: str
    channel: int | None = None
    start: Seconds = 0.0
    end: Seconds | None = None
    sample_rate: int | None = None


def understand(command: str) -> Conversion | None:
    """The effect of a pipeline of flac, sox, sph2pipe, ffmpeg and cat, or None if it may do anything else."""
    if re.search(r"[$`;&<>*?()\n]", re.sub(r"'[^']*'|\"[^\"$`]*\"|\\.", "", command)):
        return None
    try:
        lexer = shlex.shlex(command, posix=True, punctuation_chars="|")
        lexer.whitespace_split, lexer.commenters = True, ""
        stages: list[list[str]] = [[]]
        for token in lexer:
            if token == "|":
                stages.append([])
            else:
                stages[-1].append(token)
        whole, *later = (_PROGRAMS[PurePosixPath(program).name](arguments) for program, *arguments in stages)
    except (KeyError, ValueError, IndexError):
        return None
    for stage in later:
        if stage.file != "-" or stage.start or stage.end is not None:
            return None
        channel = stage.channel if whole.channel is None else whole.channel
        whole = replace(whole, channel=channel, sample_rate=stage.sample_rate or whole.sample_rate)
    return None if whole.file == "-" else whole


def _parse(arguments: list[str], flags: str, valued: str) -> tuple[dict[str, str], list[str]]:
    """Options with their values, and the other arguments. ValueError for an option outside the two patterns."""
    options, rest = {}, []
    pending = arguments[::-1]
    while pending:
        argument = pending.pop()
        if argument == "-" or not argument.startswith("-"):
            rest.append(argument)
        elif re.fullmatch(valued, argument):
            options[argument] = pending.pop()
        elif joined := re.fullmatch(rf"({valued})=?(.+)", argument):
            options[joined[1]] = joined[joined.re.groups]
        elif not re.fullmatch(flags, argument):
            raise ValueError(argument)
    return options, rest


def _rate(text: str | None) -> int | None:
    if text is None:
        return None
    if not re.fullmatch(r"\d{4,6}|[1-9]\d?(\.\d+)?k", text):
        raise ValueError(text)
    return round(float(text[:-1]) * 1000) if text.endswith("k") else int(text)


def _cat(arguments: list[str]) -> Conversion:
    (file,) = arguments
    return Conversion(file)


def _flac(arguments: list[str]) -> Conversion:
    _, (file,) = _parse(arguments, "-[cdsf]+|--(decode|stdout|silent|totally-silent|force)", "(?!)")
    return Conversion(file)


def _sph2pipe(arguments: list[str]) -> Conversion:
    options, (file,) = _parse(arguments, "-[pua]", "-[fct]")
    start, end = options.get("-t", ":").split(":")
    channel = int(options["-c"]) - 1 if "-c" in options else None
    return Conversion(file, channel, parse_seconds(start or "0"), parse_seconds(end) if end else None)


def _ffmpeg(arguments: list[str]) -> Conversion:
    valued = "-(?:i|f|ar|acodec|ac|ab|c:a|loglevel|v)"
    options, (output,) = _parse([each for each in arguments if each != "-vn"], "-(y|nostdin|hide_banner)", valued)
    if output not in ("-", "pipe:", "pipe:1", "/dev/stdout") or arguments.count("-i") != 1:
        raise ValueError(output)
    return Conversion(options["-i"], sample_rate=_rate(options.get("-ar")))


def _sox(arguments: list[str]) -> Conversion:
    valued = "-[trcbe]|--(?:type|rate|channels|bits|encoding|endian)"
    options, (file, output, *effects) = _parse(arguments, r"-[RDGqsLB2]|-V\d?|--no-dither|--ignore-length", valued)
    before_input = arguments[: arguments.index(file)]
    if output != "-" or "raw" in before_input or (file != "-" and {"-r", "--rate"} & {*before_input}):
        raise ValueError(output)  # Those options would change what the samples mean.
    conversion = Conversion(file, sample_rate=_rate(options.get("-r") or options.get("--rate")))
    while effects:
        match effects:
            case ["remix", channel, *effects] if conversion.channel is None:
                conversion = replace(conversion, channel=None if channel in ("-", "1,2", "1-2") else int(channel) - 1)
            case ["rate", rate, *effects]:
                conversion = replace(conversion, sample_rate=_rate(rate))
            case ["trim", start, length, *effects] if re.match(r"=?[\d.]", length) and not conversion.start:
                first = parse_seconds(start)
                last = parse_seconds(length[1:]) if length[0] == "=" else round(first + parse_seconds(length), 7)
                conversion = replace(conversion, start=first, end=last)
            case ["trim", start, *effects] if not conversion.start:
                conversion = replace(conversion, start=parse_seconds(start))
            case ["channels", "1", *effects] | ["dither", *effects]:
                pass
            case _:
                raise ValueError(effects[0])
    return conversion


_PROGRAMS = {"cat": _cat, "flac": _flac, "sph2pipe": _sph2pipe, "ffmpeg": _ffmpeg, "sox": _sox}
