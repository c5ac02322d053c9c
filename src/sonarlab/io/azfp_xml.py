"""An AZFP's XML file, which holds its calibration."""

import re
from dataclasses import dataclass
from xml.etree import ElementTree

from ..model.errors import InputError
from .sources import File

_COEFFICIENTS = ".//LogAcousticCoefficients"


@dataclass(frozen=True)
class Instrument:
    """A parsed XML file."""

    file: File
    text: bytes

    @property
    def root(self) -> ElementTree.Element:
        """Parse the file afresh, so that the tree may be changed."""
        try:
            return ElementTree.fromstring(self.text)
        except ElementTree.ParseError as error:
            raise InputError(f"{self.file} is damaged XML ({error}). Copy it again.") from None

    @property
    def serial_number(self) -> str:
        """Give the serial number of the instrument that it calibrates."""
        return self.root.findtext(".//SerialNumber", "").strip()

    @property
    def has_thermistor(self) -> bool:
        """Say whether the instrument measures the temperature."""
        sensor = self.root.iterfind(".//Analog_Temperature/*")
        return any(float(each.text or 0) for each in sensor)

    def for_pings(self, kilohertz: list[int], pulses: list[int]) -> bytes:
        """Rewrite the file for pings at some frequencies, with pulses of some microseconds.

        echopype expects every frequency of the file in each ping, with the first phase's pulse.
        """
        root = self.root
        coefficients = root.find(f"{_COEFFICIENTS}/Frequencies")
        phases = root.find(".//Phases")
        if coefficients is None or phases is None or phases.find("Phase/Frequencies") is None:
            raise InputError(f"{self.file} lacks its coefficients or its phases. Copy it again.")
        known = [int(each.findtext("kHz", "0")) for each in coefficients]
        if not set(kilohertz) <= set(known):
            raise InputError(
                f"{self.file} calibrates {known} kHz, but the recording has {kilohertz} kHz. "
                "Use the XML file of this deployment."
            )
        # Two boards may share a frequency, so where all are on they keep their order.
        wanted = range(len(known)) if known == kilohertz else list(map(known.index, kilohertz))
        phases[:] = phases[:1]
        settings = phases.findall("Phase/Frequencies")[0]
        for listed in (coefficients, settings):
            listed[:] = [listed[number] for number in wanted]
        for pulse, microseconds in zip(settings.iter("PulseLen"), pulses, strict=True):
            pulse.text = str(microseconds)
        if len(wanted) == 1:  # echopype loses a pulse length that it finds only once.
            settings[0].extend(settings[0].findall("PulseLen"))
        for number in root.iter("NumFreq"):
            number.text = str(len(wanted))
        return ElementTree.tostring(root)


def _instruments_in(file: File, folder: str) -> list[Instrument]:
    paths = file.fs.ls(folder or "/", detail=False)
    files = [File.at(file.fs, path) for path in sorted(paths) if path.lower().endswith(".xml")]
    files = [xml for xml in files if b"<NumFreq" in xml.read(0, 20_000).tobytes()]
    return [Instrument(xml, xml.read(0, xml.size).tobytes()) for xml in files]


def find_instrument(file: File, serial_number: int) -> Instrument:
    """Find a recording's XML file beside it, or above it: of several, the last before it."""
    folder, _, name = file.path.rpartition("/")
    others = []
    for place in (folder, folder.rpartition("/")[0]):
        found = _instruments_in(file, place)
        own = [each for each in found if each.serial_number == str(serial_number)]
        others += [each for each in found if each not in own]
        if len({each.text for each in own}) == 1:
            return own[0]
        dated = [each for each in own if re.search(r"/\d{8}\.xml$", each.file.path, re.IGNORECASE)]
        if earlier := [each for each in dated if each.file.path[-12:-4] <= name[:8]]:
            return earlier[-1]
    wrong = "".join(f" {each.file} is that of number {each.serial_number}." for each in others[:1])
    raise InputError(
        f"{file} is from AZFP number {serial_number}, and needs that instrument's XML file for its "
        f"calibration.{wrong} Put the right one, and no other of this AZFP, in the same folder."
    )
