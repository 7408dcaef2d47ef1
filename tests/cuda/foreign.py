"""Arrays of another library, as far as the exchange protocols can tell."""


class WithInterface:
    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | changes


class WithDLPack:
    def __init__(self, array):
        self.array, self.streams = array, []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream=None, **options):
        self.streams.append(stream)
        return self.array.__dlpack__(stream=stream, **options)


class WithOldDLPack(WithDLPack):
    def __dlpack__(self, *, stream=None):
        return super().__dlpack__(stream=stream)
