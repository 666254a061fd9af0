cdef extern from *:
    """
    #ifdef __GNUC__
    #define hdmi_prefetch __builtin_prefetch
    #else
    #define hdmi_prefetch(address)
    #endif
    """
    void prefetch "hdmi_prefetch"(const void* address) nogil
